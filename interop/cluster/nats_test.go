//go:build interop && linux

package cluster

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/stan.go"

	"example.com/tribus/internal/binarytest"
)

const (
	streamName = "EVENTS"
	ackWait    = 2 * time.Second
)

// connectNATS pings often, since nothing else tells a client that its node has gone silent.
func connectNATS(t *testing.T) *nats.Conn {
	conn, err := nats.Connect(strings.Join(addresses(4222), ","), nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond),
		nats.Timeout(attemptTimeout), nats.PingInterval(300*time.Millisecond), nats.MaxPingsOutstanding(2), nats.ReconnectBufSize(-1),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// With one message in flight, any that is skipped shows as one out of order.
func jetStreamFlow(t *testing.T) *flow {
	f := newFlow(t, "JetStream", 1)
	js, err := jetstream.New(connectNATS(t))
	must(t, err)
	stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: streamName, Subjects: []string{"events"}, Replicas: size, Duplicates: time.Hour})
	must(t, err)
	consumer, err := stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "reader", AckWait: ackWait, MaxAckPending: 1})
	must(t, err)
	consuming, err := consumer.Consume(func(m jetstream.Msg) {
		f.receive(m.Data())
		_ = m.Ack() // If it is lost, the message comes again.
	}, jetstream.PullExpiry(ackWait))
	must(t, err)
	t.Cleanup(consuming.Stop)

	f.isTimed = true
	f.publish = func(n int) error {
		ctx, cancel := context.WithTimeout(t.Context(), attemptTimeout)
		defer cancel()
		stored, err := js.Publish(ctx, "events", body(n), jetstream.WithMsgID(string(body(n))))
		if err == nil && stored.Sequence != uint64(n+1) {
			t.Errorf("%s: %d has the sequence %d", f.name, n, stored.Sequence)
		}
		return err
	}
	f.audit = func(acknowledged int) {
		var info *jetstream.StreamInfo
		binarytest.Eventually(t, "the stream is described", func() bool { info, err = stream.Info(t.Context()); return err == nil })
		// The last attempt may have been stored too.
		if extra := int(info.State.Msgs) - acknowledged; extra < 0 || extra > 1 {
			t.Errorf("%s: %d are stored, and %d were acknowledged", f.name, info.State.Msgs, acknowledged)
		}
	}
	return f
}

func streamingFlow(t *testing.T) *flow {
	f := newFlow(t, "NATS Streaming", 1)
	conn, err := stan.Connect("test-cluster", "client", stan.NatsConn(connectNATS(t)),
		stan.ConnectWait(binarytest.Patience), stan.PubAckWait(attemptTimeout), stan.Pings(1, 120))
	must(t, err)
	_, err = conn.Subscribe("channel", func(m *stan.Msg) { f.receive(m.Data) },
		stan.DurableName("reader"), stan.DeliverAllAvailable(), stan.MaxInflight(1), stan.AckWait(ackWait))
	must(t, err)
	f.publish = func(n int) error { return conn.Publish("channel", body(n)) }
	return f
}
