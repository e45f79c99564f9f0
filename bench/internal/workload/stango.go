package workload

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/stan.go"

	"example.com/tribus/bench/internal/rawnats"
	"example.com/tribus/bench/internal/server"
)

// streamingClient is the client id of whoever is measured, and owns the durable.
const streamingClient = "bench"

func connectStreaming(ctx context.Context, t *Trial, clientID string) (stan.Conn, error) {
	conn, err := connect(ctx, t)
	if err != nil {
		return nil, err
	}
	return stan.Connect(server.StreamingCluster, clientID, stan.NatsConn(conn),
		stan.ConnectWait(rawnats.Patience), stan.MaxPubAcksInflight(publishWindow))
}

// firstSequence subscribes, and fails unless the first delivery has the given sequence.
func firstSequence(ctx context.Context, conn stan.Conn, want int, start stan.SubscriptionOption) error {
	first := make(chan uint64, 1)
	_, err := conn.Subscribe(subject, func(m *stan.Msg) { first <- m.Sequence }, start,
		stan.SetManualAckMode(), stan.MaxInflight(1), stan.AckWait(ackWait))
	if err != nil {
		return err
	}
	select {
	case got := <-first:
		return checkSequence(got, want)
	case <-time.After(rawnats.Patience):
		return fmt.Errorf("sequence %d was not delivered", want)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// measureChannelPublish checks afterwards that the channel took each message once. Its acks hold no sequence.
func measureChannelPublish(ctx context.Context, t *Trial, publish func() error) error {
	if err := t.Measure(publish); err != nil {
		return err
	}
	conn, err := connectStreaming(ctx, t, "checker")
	if err != nil {
		return err
	}
	defer conn.Close()
	return firstSequence(ctx, conn, t.Messages, stan.StartWithLastReceived())
}

// measureReplay fills the channel. replay must consume it with the durable, and close its client.
// That every ack counted shows in where the durable then resumes.
func measureReplay(ctx context.Context, t *Trial, replay func(*bodies) error) error {
	bodies := newBodies(smallBytes, t.Seed)
	filler, err := dialStreaming(ctx, t, "filler")
	if err != nil {
		return err
	}
	if err := filler.publish(bodies, t.Messages, publishWindow); err != nil {
		return fmt.Errorf("fill channel: %w", err)
	}
	if err := t.Measure(func() error { return replay(bodies) }); err != nil {
		return err
	}
	conn, err := connectStreaming(ctx, t, streamingClient)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.Publish(subject, nil); err != nil {
		return err
	}
	return firstSequence(ctx, conn, t.Messages+1, stan.DurableName(consumerName))
}

func stangoPublishAsync(ctx context.Context, t *Trial) error {
	conn, err := connectStreaming(ctx, t, streamingClient)
	if err != nil {
		return err
	}
	defer conn.Close()
	bodies, finished := newBodies(smallBytes, t.Seed), newProgress()
	// An ack that never comes is handled too, as a timeout.
	handle := func(_ string, err error) {
		t.failOn(err)
		if acked := finished.checked.Add(1); acked == int64(t.Messages) {
			finished.report(t.Messages)
		}
	}
	return measureChannelPublish(ctx, t, func() error {
		var body []byte
		for i := range t.Messages {
			body = bodies.write(body, i)
			if _, err := conn.PublishAsync(subject, body, handle); err != nil {
				return err
			}
		}
		return finished.await(ctx, t.Messages)
	})
}

func stangoPublishConcurrent(ctx context.Context, t *Trial) error {
	idle := make(chan stan.Conn, callers)
	for i := range callers {
		conn, err := connectStreaming(ctx, t, fmt.Sprint(streamingClient, i))
		if err != nil {
			return err
		}
		defer conn.Close()
		idle <- conn
	}
	bodies := newBodies(smallBytes, t.Seed)
	return measureChannelPublish(ctx, t, func() error {
		return callConcurrently(ctx, t, t.Messages, func(i int) error {
			conn := <-idle
			defer func() { idle <- conn }()
			return conn.Publish(subject, bodies.write(make([]byte, 0, smallBytes), i))
		})
	})
}

func stangoReplay(ctx context.Context, t *Trial) error {
	conn, err := connectStreaming(ctx, t, streamingClient)
	if err != nil {
		return err
	}
	defer conn.Close()
	return measureReplay(ctx, t, func(bodies *bodies) error {
		subscriber := &checker{progress: newProgress(), trial: t, bodies: bodies}
		_, err := conn.Subscribe(subject, func(m *stan.Msg) {
			t.failOn(m.Ack())
			subscriber.check(m.Data)
		}, stan.DurableName(consumerName), stan.DeliverAllAvailable(), stan.SetManualAckMode(), stan.AckWait(ackWait))
		if err != nil {
			return err
		}
		if err := subscriber.await(ctx, t.Messages); err != nil {
			return err
		}
		return conn.Close()
	})
}
