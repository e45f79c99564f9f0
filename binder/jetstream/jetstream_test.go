package jetstream

import (
	"context"
	"errors"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/binder"
	"example.com/tribus/binder/bindertest"
)

func TestConformance(t *testing.T) {
	bindertest.Run(t, bindertest.Subject{
		Start: func(t *testing.T) bindertest.Broker { return newServer(t) },
		Lease: 30 * time.Second, FakeTime: true, CountsHandBacks: true, AddedHeaders: []string{subjectHeader},
	})
}

var shared = []string{"durableName", "shop", "queueGroupName", "workers"}

// subscribeAsDapr makes the calls of Dapr's component, for the metadata in shared.
func (s *server) subscribeAsDapr() (got chan binder.Delivery, stop func() error) {
	legacy := must(s.conn.JetStream())
	must(legacy.AddConsumer("SHOP", &nats.ConsumerConfig{
		Durable: "shop", DeliverGroup: "workers", DeliverSubject: nats.NewInbox(), FilterSubject: "orders", AckPolicy: nats.AckExplicitPolicy,
	}))
	got = make(chan binder.Delivery, 100)
	return got, must(legacy.QueueSubscribe("orders", "workers", func(m *nats.Msg) {
		got <- binder.Delivery{Message: binder.Message{Body: m.Data}}
		_ = m.Ack()
	}, nats.Bind("SHOP", "shop"))).Unsubscribe
}

func TestDurablePassesToAndFromDapr(t *testing.T) {
	for _, daprMakesIt := range []bool{true, false} {
		withServer(t, func(s *server) {
			publisher := s.connect()
			for turn, daprs := range []bool{daprMakesIt, !daprMakesIt, daprMakesIt} {
				body := strings.Repeat("x", turn+1)
				s.publish(publisher, "orders", body)
				if daprs {
					got, stop := s.subscribeAsDapr()
					s.expect(got, body)
					check(s, stop())
				} else {
					b := s.connect(shared...)
					s.expect(s.consume(b, "orders", nil), body)
					check(s, b.Close(s.Context()))
				}
				time.Sleep(time.Second)
			}
		})
	}
}

// Each waits for its handler for longer than ackWait.
func TestPushedBacklogIsNotDoubled(t *testing.T) {
	withServer(t, func(s *server) {
		b := s.connect(append(shared, "ackWait", "500ms", "concurrency", "single")...)
		bodies := strings.Fields("a b c d e")
		for _, body := range bodies {
			s.publish(b, "orders", body)
		}
		s.expect(s.consume(b, "orders", nil), bodies...)
	})
}

func TestMetadataShapesTheConsumer(t *testing.T) {
	withServer(t, func(s *server) {
		b := s.connect(append(shared, "streamName", "SHOP", "ACKWAIT", "7", "maxDeliver", "3", "maxAckPending", "9",
			"deliverPolicy", "sequence", "startSequence", "2", "flowControl", "true", "heartbeat", "5s")...)
		s.publish(b, "orders", "skipped")
		s.publish(b, "orders", "fails")
		start := time.Now()
		got := s.consume(b, "orders", errors.New("failed"))
		time.Sleep(7 * time.Second)
		if len(got) != 1 {
			s.Errorf("%d attempts within %v", len(got), time.Since(start))
		}
		s.expect(got, "fails", "fails", "fails")
		if c := must(s.api.PushConsumer(s.Context(), "SHOP", "shop")).CachedInfo().Config; c.AckWait != 7*time.Second ||
			c.MaxAckPending != 9 || c.DeliverGroup != "workers" || !c.FlowControl || c.IdleHeartbeat != 5*time.Second {
			s.Errorf("the consumer is %+v", c)
		}
	})
}

func TestConsumerOutlivesItsServerAndItsStream(t *testing.T) {
	for _, pairs := range [][]string{nil, shared} {
		withServer(t, func(s *server) {
			b := s.connect(pairs...)
			got := s.consume(b, "orders", nil)
			s.Restart()
			time.Sleep(time.Second)
			s.publish(b, "orders", "after a restart")
			before := s.expect(got, "after a restart")

			check(s, s.api.DeleteStream(s.Context(), "SHOP"))
			s.createStream()
			s.publish(b, "orders", "in a new stream")
			if after := s.expect(got, "in a new stream"); after.ID == before.ID {
				s.Errorf("both messages are %s", after.ID)
			}
		})
	}
}

func TestEventIsStoredOnceForEachSubject(t *testing.T) {
	withServer(t, func(s *server) {
		const event, order = `{"specversion":"1.0","id":"e1"}`, `{"id":"o1"}`
		b := s.connect()
		for range 2 {
			s.publish(b, "orders", event)
			s.publish(b, "orders.dead", event)
			s.publish(b, "orders", order)
		}
		s.expect(s.consume(b, "orders", nil), event, order, order)
		if d := s.expect(s.consume(b, "orders.*", nil), event); d.Destination != "orders.dead" ||
			!slices.Equal(d.Headers, []binder.Header{{Name: "Topic", Value: "orders.dead"}}) {
			s.Errorf("got %+v", d)
		}
		if stored := must(must(s.api.Stream(s.Context(), "SHOP")).GetMsg(s.Context(), 1)); !reflect.DeepEqual(stored.Header, nats.Header{js.MsgIDHeader: {"e1"}}) {
			s.Errorf("stored %+v", stored)
		}
	})
}

func TestEventIsStoredOnceForEachSource(t *testing.T) {
	withServer(t, func(s *server) {
		from := func(source string) string { return `{"specversion":"1.0","id":"1","source":"` + source + `"}` }
		b := s.connect()
		for _, source := range []string{"till", "web", "app", "till", "web", "app"} {
			s.publish(b, "orders", from(source))
		}
		s.publish(b, "orders", "last")
		s.expect(s.consume(b, "orders", nil), from("till"), from("web"), from("app"), "last")
	})
}

func TestHeadersAreNeverInstructions(t *testing.T) {
	withServer(t, func(s *server) {
		b := s.connect()
		sent := []binder.Header{
			{Name: "Nats-Rollup", Value: "all"}, {Name: "Status", Value: "404"}, {Name: "a b", Value: "c"},
			{Name: "x", Value: "1\r\nNats-Rollup: all"}, {Name: escapedHeader, Value: "a=b"}, {Name: "empty"},
		}
		check(s, must(b.BindProducer(s.Context(), binder.ProducerConfig{Destination: "orders"})).Publish(s.Context(), &binder.Message{Headers: sent}))
		if d := s.expect(s.consume(b, "orders", nil), ""); !slices.Equal(d.Headers[:len(d.Headers)-1], sent) {
			s.Errorf("got %q", d.Headers)
		}
	})
}

func expectError(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestWhatTheServerCannotServeIsNamed(t *testing.T) {
	withServer(t, func(s *server) {
		bind := func(b *Binder, subject string) error {
			_, err := b.BindConsumer(s.Context(), binder.ConsumerConfig{Destination: subject, Group: "g"}, func(context.Context, *binder.Delivery) error { return nil })
			return err
		}
		b := s.connect("durableName", "solo")
		check(s, bind(b, "orders"))
		time.Sleep(time.Second)
		expectError(s, bind(b, "orders"), "needs a queueGroupName")
		expectError(s, bind(b, "orders.eu"), "one durableName cannot serve")
		expectError(s, bind(b, "refunds"), `no stream is known to capture the subject "refunds"`)
		expectError(s, bind(s.connect("streamName", "GONE"), "orders"), `"GONE"`)

		producer := must(b.BindProducer(s.Context(), binder.ProducerConfig{Destination: "refunds"}))
		expectError(s, producer.Publish(s.Context(), &binder.Message{}), `no stream captures the subject "refunds"`)
		for _, subject := range []string{"$JS.API.STREAM.DELETE.SHOP", "a b", "a\r\nPUB", "orders.*", "_INBOX.x", strings.Repeat("x", 5000)} {
			_, err := b.BindProducer(s.Context(), binder.ProducerConfig{Destination: subject})
			expectError(s, err, "cannot be used as a NATS subject")
		}
	})
}

func TestBadMetadataIsRefusedByName(t *testing.T) {
	for key, value := range map[string]string{
		"natsURL": "", "ackPolicy": "none", "rateLimit": "100", "concurrency": "many", "deliverPolicy": "first",
		"ackWait": "-1s", "backOff": "1s,soon", "maxDeliver": "x", "startTime": "-1", "jwt": "only", "tls_client_key": "only",
	} {
		_, err := parseSettings(component(key, value))
		expectError(t, err, key)
	}
}

func TestFailureToConnectShowsNoPassword(t *testing.T) {
	ln := must(net.Listen("tcp", "127.0.0.1:0"))
	defer ln.Close()
	go func() {
		if conn, err := ln.Accept(); err == nil {
			conn.Close()
		}
	}()
	for _, url := range []string{"nats://user:secret@" + ln.Addr().String(), "nats://user:secret@[", "nats://user:secret/x@["} {
		_, err := New(t.Context(), component("natsURL", url), nil)
		if expectError(t, err, "natsURL"); err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v", err)
		}
	}
}

// A replay parks a message again and then acknowledges the older copy.
func TestMovedEventIsNeverTakenForARepeat(t *testing.T) {
	withServer(t, func(s *server) {
		const event = `{"specversion":"1.0","id":"e1"}`
		b := s.connect()
		s.publish(b, "orders", event)
		parking := must(b.BindProducer(s.Context(), binder.ProducerConfig{Destination: "orders.parked"}))
		for range 2 {
			check(s, parking.Publish(s.Context(), &binder.Message{Body: []byte(event), Moved: true}))
		}
		s.expect(s.consume(b, "orders.parked", nil), event, event)
	})
}

func TestOnlyAFastConsumerPullsAhead(t *testing.T) {
	for _, c := range []struct {
		takes      time.Duration
		maxDeliver string
		ahead      bool
	}{{0, "", true}, {time.Second, "", false}, {0, "3", false}} {
		withServer(t, func(s *server) {
			b, handled := s.connect("maxDeliver", c.maxDeliver), 0
			for range 200 {
				s.publish(b, "orders", "order")
			}
			must(b.BindConsumer(s.Context(), binder.ConsumerConfig{Destination: "orders", Group: "g"}, func(ctx context.Context, _ *binder.Delivery) error {
				if handled++; handled > 50 {
					<-ctx.Done()
				}
				time.Sleep(c.takes)
				return nil
			}))
			time.Sleep(5 * time.Minute)
			if held := must(s.api.Consumer(s.Context(), "SHOP", uniqueName("g", "orders"))).CachedInfo().NumAckPending; held > 1 != c.ahead {
				s.Errorf("with %+v it holds %d messages", c, held)
			}
		})
	}
}
