package embedded_test

import (
	"bytes"
	"compress/zlib"
	"context"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/binder/bindertest"
	"example.com/tribus/binder/embedded"
	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/message"
	"example.com/tribus/internal/store/disk/simdisk"
)

func TestConformance(t *testing.T) {
	bindertest.Run(t, bindertest.Subject{
		Lease:    10 * time.Second,
		FakeTime: true,
		Start:    func(t *testing.T) bindertest.Broker { return newRig(t, simdisk.New()) },
	})
}

// A rig is a broker and its binder, in fake time.
type rig struct {
	*testing.T
	disk   *simdisk.Disk
	broker *broker.Broker
	binder *embedded.Binder
}

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) { test(newRig(t, simdisk.New())) })
}

func newRig(t *testing.T, d *simdisk.Disk) *rig {
	r := &rig{T: t, disk: d, broker: brokertest.Open(t, d)}
	r.rebind()
	return r
}

func (r *rig) rebind() {
	b := embedded.New(r.broker, nil)
	r.binder = b
	r.Cleanup(func() { _ = b.Close(r.Context()) })
}

func (r *rig) Connect() binder.Binder { return embedded.New(r.broker, nil) }

func (r *rig) Restart() { *r = *newRig(r.T, r.disk.PowerLoss(0)) }

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) publish(destination string, m binder.Message) {
	r.Helper()
	p, err := r.binder.BindProducer(r.Context(), binder.ProducerConfig{Destination: destination})
	r.must(err)
	r.must(p.Publish(r.Context(), &m))
}

func text(body string) binder.Message { return binder.Message{Body: []byte(body)} }

// store appends as another door would.
func (r *rig) store(t *broker.Topic, m message.Message) {
	r.Helper()
	batch := r.broker.NewBatch()
	batch.Append(t, broker.AnyQueue, &m)
	r.must(batch.Commit())
}

func (r *rig) stream(name string, subjects ...string) *broker.Topic {
	r.Helper()
	t, err := r.broker.CreateTopic(broker.TopicConfig{Name: name, Subjects: subjects, Queues: 1})
	r.must(err)
	return t
}

// consume acknowledges everything but "hang", which it holds until cancelled.
func (r *rig) consume(destination string) <-chan binder.Delivery {
	r.Helper()
	got := make(chan binder.Delivery, 100)
	config := binder.ConsumerConfig{Destination: destination, Group: "shop", Concurrency: 2}
	_, err := r.binder.BindConsumer(r.Context(), config, func(ctx context.Context, d *binder.Delivery) error {
		kept := *d
		kept.Body = bytes.Clone(d.Body)
		got <- kept
		if string(d.Body) == "hang" {
			<-ctx.Done()
		}
		return ctx.Err()
	})
	r.must(err)
	return got
}

// expect lets a minute pass, and checks that it brings just one message.
func (r *rig) expect(got <-chan binder.Delivery, body string) binder.Delivery {
	r.Helper()
	time.Sleep(time.Minute)
	if len(got) != 1 {
		r.Fatalf("%d messages came, want only %q", len(got), body)
	}
	d := <-got
	if string(d.Body) != body {
		r.Fatalf("got %q, want %q", d.Body, body)
	}
	return d
}

func TestOtherDoorsSeeFieldsAsHeaders(t *testing.T) {
	withRig(t, func(r *rig) {
		for range broker.DefaultQueues {
			r.publish("orders", binder.Message{Key: "7", ContentType: "text/plain", Headers: []binder.Header{{Name: "content-type", Value: "x"}, {Name: "a", Value: "b"}}})
		}
		topic := r.broker.Topic("orders")
		if _, end := topic.QueueRange(topic.QueueFor([]byte("7"))); end != broker.DefaultQueues {
			r.Errorf("the key's queue has %d messages", end)
		}
		r.must(topic.Get(1, func(rec *broker.Record) {
			const want = "NATS/1.0\r\nContent-Type: text/plain\r\npartitionKey: 7\r\na: b\r\n\r\n"
			if got := string(rec.AppendNATSHeader(nil)); got != want || string(rec.Subject) != "orders" {
				r.Errorf("stored %q on %q", got, rec.Subject)
			}
		}))
	})
}

func TestMessagesOfOtherDoors(t *testing.T) {
	withRig(t, func(r *rig) {
		got := r.consume("orders")
		topic := r.broker.Topic("orders")

		r.store(topic, message.Message{Subject: []byte("orders"), Header: []byte("NATS/1.0\r\ncontent-type: text/csv\r\na: b\r\n\r\n"), Body: []byte("1,2")})
		if d := r.expect(got, "1,2"); d.ContentType != "text/csv" || !reflect.DeepEqual(d.Headers, []binder.Header{{Name: "a", Value: "b"}}) {
			r.Errorf("got %+v", d)
		}

		var deflated bytes.Buffer
		w := zlib.NewWriter(&deflated)
		_, _ = w.Write([]byte("plain"))
		r.must(w.Close())
		compressed := message.AppendRocketMQHeader(nil, message.RocketMQAttributes{SysFlag: 1}, nil)
		for body, want := range map[string]string{deflated.String(): "plain", "not zlib": "not zlib"} {
			r.store(topic, message.Message{Subject: []byte("orders"), Dialect: message.RocketMQ, Header: compressed, Body: []byte(body)})
			r.expect(got, want)
		}
	})
}

func TestCapturingStreamIsUsedWithAFilter(t *testing.T) {
	withRig(t, func(r *rig) {
		stream := r.stream("ORDERS", "orders.*")
		eu, us := r.consume("orders.eu"), r.consume("orders.us")
		r.publish("orders.eu", text("eu"))
		r.store(stream, message.Message{Subject: []byte("orders.us"), Body: []byte("us")})
		r.expect(eu, "eu")
		r.expect(us, "us")
		if n := len(r.broker.Topics()); n != 1 || stream.State().Messages != 2 {
			r.Errorf("%d topics, and the stream holds %+v", n, stream.State())
		}
	})
}

func TestNameThatIsNoSubject(t *testing.T) {
	withRig(t, func(r *rig) {
		r.stream("ALL", ">")
		for name, want := range map[string]string{"a b\r\n": "a%20b%0D%0A", "orders.*": "orders%2E%2A", "$JS.API.INFO": "%24JS%2EAPI%2EINFO"} {
			r.publish(name, text(name))
			r.expect(r.consume(name), name)
			r.must(r.broker.Topic(name).Get(1, func(rec *broker.Record) {
				if string(rec.Subject) != want {
					r.Errorf("%q has the subject %q", name, rec.Subject)
				}
			}))
		}
	})
}

func TestConsumerFollowsItsDestination(t *testing.T) {
	withRig(t, func(r *rig) {
		got := r.consume("orders")
		r.publish("orders", text("first topic"))
		first := r.expect(got, "first topic")

		r.must(r.broker.DeleteTopic(r.broker.Topic("orders")))
		r.publish("orders", text("second topic"))
		if second := r.expect(got, "second topic"); second.ID == first.ID {
			r.Errorf("both messages are %s", first.ID)
		}

		stream := r.stream("ALL", "orders", "refunds")
		r.store(stream, message.Message{Subject: []byte("refunds")})
		r.publish("orders", text("stream"))
		r.expect(got, "stream")
	})
}

func TestBacklogIsReadAfterItsDestinationMoved(t *testing.T) {
	withRig(t, func(r *rig) {
		r.publish("orders", text("backlog"))
		r.stream("ALL", "orders")
		r.expect(r.consume("orders"), "backlog")
	})
}

func TestGroupResumesAfterPowerLoss(t *testing.T) {
	withRig(t, func(r *rig) {
		got := r.consume("orders")
		r.publish("orders", text("done"))
		r.expect(got, "done")
		r.publish("orders", text("hang"))
		before := r.expect(got, "hang")

		r.Restart()
		if after := r.expect(r.consume("orders"), "hang"); after.ID != before.ID || after.Attempt != 2 {
			r.Errorf("%s came back as attempt %d of %s", before.ID, after.Attempt, after.ID)
		}
	})
}

func TestLapsedLeaseStartsNoSecondHandler(t *testing.T) {
	withRig(t, func(r *rig) {
		got := r.consume("orders")
		r.publish("orders", text("hang"))
		r.expect(got, "hang")

		// The same as the lease running out while the machine is suspended.
		batch := r.broker.NewBatch()
		batch.NakAll(r.broker.Topic("orders").Groups("binder")[0])
		r.must(batch.Commit())
		r.publish("orders", text("next"))
		r.expect(got, "next")
	})
}

// Such a stream discards at once whatever no group in it needs.
func TestGroupMissesNothingWhenAnInterestStreamTakesOver(t *testing.T) {
	for _, bound := range []bool{true, false} {
		withRig(t, func(r *rig) {
			got := r.consume("orders")
			if !bound {
				r.must(r.binder.Close(r.Context()))
				r.rebind()
			}
			producer, err := r.binder.BindProducer(r.Context(), binder.ProducerConfig{Destination: "orders"})
			r.must(err)
			_, err = r.broker.CreateTopic(broker.TopicConfig{Name: "ALL", Subjects: []string{"orders"}, Queues: 1, Retention: broker.UntilAllAck})
			r.must(err)
			r.must(producer.Publish(r.Context(), new(text("precious"))))
			if !bound {
				got = r.consume("orders")
			}
			r.expect(got, "precious")
		})
	}
}

func TestMessageIsReadFromAStreamThatCapturedItBriefly(t *testing.T) {
	withRig(t, func(r *rig) {
		got := r.consume("orders")
		stream := r.stream("ALL", "orders")
		r.rebind() // The producer and the consumer share only the broker.
		r.publish("orders", text("stranded"))
		r.must(r.broker.UpdateTopic(stream, func(c *broker.TopicConfig) error {
			c.Subjects = nil
			return nil
		}))
		r.expect(got, "stranded")
	})
}

// A RocketMQ producer sends to the topic of the name, whatever captures it.
func TestTopicMadeBesideACapturingStreamIsRead(t *testing.T) {
	withRig(t, func(r *rig) {
		r.stream("ALL", "orders")
		got := r.consume("orders")
		topic, err := r.broker.EnsureTopic("orders", 0)
		r.must(err)
		r.store(topic, message.Message{Subject: []byte("orders"), Body: []byte("by name")})
		r.expect(got, "by name")
	})
}

func TestVerdictsShareSyncs(t *testing.T) {
	withRig(t, func(r *rig) {
		const backlog = 100
		for range backlog {
			r.publish("orders", text("order"))
		}
		before := r.broker.Stats().Syncs
		got := r.consume("orders")
		time.Sleep(time.Second)
		state, err := r.broker.Topic("orders").Groups("binder")[0].State()
		r.must(err)
		// One makes the group, and one has every lease and acknowledgement.
		if syncs := r.broker.Stats().Syncs - before; len(got) != backlog || state.InFlight != 0 || syncs != 2 {
			r.Errorf("%d deliveries took %d syncs, and left %+v", len(got), syncs, state)
		}
	})
}
