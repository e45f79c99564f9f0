package bridge_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"example.com/tribus"
	"example.com/tribus/internal/binarytest"
)

// A site is a Tribus, seen through JetStream.
type site struct {
	js.JetStream
	t       *testing.T
	address string
}

func startSite(t *testing.T, flags ...string) site {
	s := site{t: t, address: address(tribus.StartTest(t, tribus.Flags(append(flags, "--doors=nats")...)), "nats")}
	conn, err := nats.Connect(s.address)
	must(t, err)
	t.Cleanup(conn.Close)
	s.JetStream, err = js.New(conn)
	must(t, err)
	return s
}

func (s site) create(config js.StreamConfig) js.Stream {
	s.t.Helper()
	config.Name, config.Subjects = "ORDERS", []string{"orders.>"}
	stream, err := s.CreateStream(s.t.Context(), config)
	must(s.t, err)
	return stream
}

func (s site) publish(bodies ...string) {
	s.t.Helper()
	for _, body := range bodies {
		_, err := s.PublishAsync("orders.new", []byte(body))
		must(s.t, err)
	}
	binarytest.Receive(s.t, "the acks", s.PublishAsyncComplete())
}

// finish makes a consumer, takes some messages, and acknowledges the first few.
func (s site) finish(config js.ConsumerConfig, taken, acknowledged int) {
	s.t.Helper()
	consumer, err := s.CreateOrUpdateConsumer(s.t.Context(), "ORDERS", config)
	must(s.t, err)
	for n := range taken {
		m, err := consumer.Next()
		if must(s.t, err); n < acknowledged {
			must(s.t, m.DoubleAck(s.t.Context()))
		}
	}
}

// take returns all that a consumer has left.
func (s site) take(name string) (messages []js.Msg, bodies []string) {
	s.t.Helper()
	consumer, err := s.CreateOrUpdateConsumer(s.t.Context(), "ORDERS", js.ConsumerConfig{Durable: name})
	must(s.t, err)
	for range consumer.CachedInfo().NumPending {
		m, err := consumer.Next()
		must(s.t, err)
		must(s.t, m.Ack())
		messages, bodies = append(messages, m), append(bodies, string(m.Data()))
	}
	return messages, bodies
}

func (s site) expectLeft(name string, want ...string) {
	s.t.Helper()
	if _, got := s.take(name); !slices.Equal(got, want) {
		s.t.Errorf("%s has %q left, want %q", name, got, want)
	}
}

func TestJetStreamConsumersKeepTheirPlaces(t *testing.T) {
	t.Parallel()
	from, to := startSite(t), startSite(t)
	stream := from.create(js.StreamConfig{MaxAge: time.Hour})
	from.publish(numbered("m", 0, 300)...)
	must(t, stream.Purge(t.Context(), js.WithPurgeSequence(11)))
	must(t, stream.DeleteMsg(t.Context(), 13))
	must(t, stream.DeleteMsg(t.Context(), 300))
	from.finish(js.ConsumerConfig{Durable: "billing"}, 20, 15)
	from.finish(js.ConsumerConfig{Durable: "audit"}, 0, 0)
	from.finish(js.ConsumerConfig{Durable: "recent", DeliverPolicy: js.DeliverNewPolicy}, 0, 0)
	from.finish(js.ConsumerConfig{Name: "passing"}, 0, 0)

	opts := options(t, from.address, to.address)
	report := run(t, opts, 288)
	if len(report.Notes) != 1 || !strings.Contains(report.Notes[0], "consumer recent") || len(report.Topics[0].Groups) != 3 {
		t.Errorf("got %+v", report)
	}
	from.publish("late")
	run(t, opts, 1)

	to.expectLeft("billing", append(numbered("m", 26, 299), "late")...)
	to.expectLeft("audit", slices.Concat([]string{"m10", "m11"}, numbered("m", 13, 299), []string{"late"})...)
	to.expectLeft("recent", "late")
	to.create(js.StreamConfig{MaxAge: time.Hour}) // which fails if its settings differ
}

func TestJetStreamQueuesAreCopiedWithoutBeingConsumed(t *testing.T) {
	t.Parallel()
	for _, retention := range []js.RetentionPolicy{js.WorkQueuePolicy, js.InterestPolicy} {
		from, to := startSite(t), startSite(t)
		from.create(js.StreamConfig{Retention: retention})
		from.finish(js.ConsumerConfig{Durable: "workers"}, 0, 0)
		from.publish(numbered("job", 0, 6)...)
		from.finish(js.ConsumerConfig{Durable: "workers"}, 2, 2)
		opts := options(t, from.address, to.address, "ORDERS")
		run(t, opts, 4)
		from.finish(js.ConsumerConfig{Durable: "workers"}, 1, 1)
		run(t, opts, 0)
		to.expectLeft("workers", "job3", "job4", "job5")
		from.expectLeft("workers", "job3", "job4", "job5")
	}
}

func TestJetStreamHeadersAreKeptAndRepeatedIDsLoseNothing(t *testing.T) {
	t.Parallel()
	from, to := startSite(t), startSite(t)
	from.create(js.StreamConfig{Duplicates: 100 * time.Millisecond})
	to.create(js.StreamConfig{Duplicates: time.Hour})
	ids := []string{"a", "b", "b", "c", "a", "d"}
	for i, id := range ids {
		m := &nats.Msg{Subject: "orders." + id, Data: fmt.Append(nil, i), Header: nats.Header{"Colour": {"red", "blå"}}}
		binarytest.Eventually(t, "the id is forgotten", func() bool {
			ack, err := from.PublishMsg(t.Context(), m, js.WithMsgID(id))
			return err == nil && !ack.Duplicate
		})
	}
	_, err := from.Publish(t.Context(), "orders.e", []byte("6"), js.WithMsgID("e"), js.WithExpectLastSequence(6))
	must(t, err)
	to.publish("already here")
	run(t, options(t, from.address, to.address, "ORDERS"), 7)

	messages, bodies := to.take("audit")
	if !slices.Equal(bodies[1:], numbered("", 0, 7)) {
		t.Fatalf("got %q", bodies)
	}
	for i, id := range ids {
		header := "Nats-Msg-Id"
		if slices.Index(ids, id) < i {
			header = "Tribus-Bridged-Msg-Id"
		}
		if m := messages[i+1]; m.Subject() != "orders."+id || m.Headers().Get(header) != id || !slices.Equal(m.Headers()["Colour"], []string{"red", "blå"}) {
			t.Errorf("message %d is on %s with %v", i, m.Subject(), m.Headers())
		}
	}
}

func TestJetStreamStoresNothingPastARefusedMessage(t *testing.T) {
	t.Parallel()
	from, to := startSite(t), startSite(t)
	from.create(js.StreamConfig{})
	stream := to.create(js.StreamConfig{MaxMsgSize: 1000})
	large := strings.Repeat("x", 2000)
	from.publish("a", "b", large, "c", "d")
	opts := options(t, from.address, to.address, "ORDERS")
	expectFailure(t, opts, "cannot copy message 3 of ORDERS")

	config := stream.CachedInfo().Config
	config.MaxMsgSize = -1
	_, err := to.UpdateStream(t.Context(), config)
	must(t, err)
	run(t, opts, 3)
	to.expectLeft("audit", "a", "b", large, "c", "d")
}

func TestJetStreamKeepsItsOrderBesideAnotherWriter(t *testing.T) {
	t.Parallel()
	from, to := startSite(t), startSite(t)
	from.create(js.StreamConfig{})
	to.create(js.StreamConfig{})
	from.publish(numbered("m", 0, 500)...)
	b, stop := follow(t, options(t, from.address, to.address, "ORDERS"))
	for n := 0; b.Report().Copied < 500 && n < 1000; n++ {
		to.publish("other")
	}
	awaitCopied(t, b, 500)
	stop()
	_, bodies := to.take("audit")
	if got := slices.DeleteFunc(bodies, func(body string) bool { return body == "other" }); !slices.Equal(got, numbered("m", 0, 500)) {
		t.Errorf("got %q", got)
	}
}

func TestJetStreamMismatchesAreRefused(t *testing.T) {
	t.Parallel()
	from, to := startSite(t), startSite(t)
	from.create(js.StreamConfig{})
	_, err := from.CreateStream(t.Context(), js.StreamConfig{Name: "COPY", Mirror: &js.StreamSource{Name: "ORDERS"}})
	must(t, err)
	expectFailure(t, options(t, from.address, to.address), "COPY: a stream with mirror")
	expectFailure(t, options(t, from.address, to.address, "orders.>"), "name streams and not subjects")
	expectFailure(t, options(t, from.address, to.address, "MISSPELT"), "no such stream")
	expectFailure(t, options(t, from.address, from.address+"?name=x", "ORDERS"), "the same broker")
}
