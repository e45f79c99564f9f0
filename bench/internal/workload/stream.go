package workload

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/bench/internal/rawnats"
)

const (
	streamName   = "ORDERS"
	consumerName = "billing"

	// ackWait is long enough that a run never redelivers.
	ackWait = 5 * time.Minute
	// maxAckPending is above the default of 1,000, which would undo pipelined pulls.
	maxAckPending = 10_000
)

// withStream creates the stream, runs work, and checks that the stream then holds
// exactly the trial's messages.
func withStream(ctx context.Context, t *Trial, work func(jetstream.JetStream) error) error {
	conn, err := connect(ctx, t)
	if err != nil {
		return err
	}
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(rawnats.Patience))
	if err != nil {
		return err
	}
	stream, err := js.CreateStream(ctx, jetstream.StreamConfig{
		Name:      streamName,
		Subjects:  []string{subject},
		Storage:   jetstream.FileStorage,
		Retention: jetstream.LimitsPolicy,
	})
	if err != nil {
		return fmt.Errorf("create stream: %w", err)
	}
	if err := work(js); err != nil {
		return err
	}
	info, err := stream.Info(ctx)
	if err != nil {
		return fmt.Errorf("stream info: %w", err)
	}
	if want := uint64(t.Messages); info.State.Msgs != want || info.State.LastSeq != want {
		return fmt.Errorf("stream holds %d messages up to sequence %d, want %d", info.State.Msgs, info.State.LastSeq, want)
	}
	return nil
}

// withRequester is withStream for one raw publisher.
func withRequester(ctx context.Context, t *Trial, bodies *bodies, work func(jetstream.JetStream, *requester) error) error {
	return withStream(ctx, t, func(js jetstream.JetStream) error {
		publisher, err := dialRequester(ctx, t.NATS, bodies)
		if err != nil {
			return err
		}
		return work(js, publisher)
	})
}

// measureConsumer fills the stream, then measures consume and the server's
// confirmation of every ack.
func measureConsumer(ctx context.Context, t *Trial, consume func(jetstream.Consumer, *bodies) error) error {
	bodies := newBodies(smallBytes, t.Seed)
	return withRequester(ctx, t, bodies, func(js jetstream.JetStream, publisher *requester) error {
		if err := publisher.publishPipelined(t.Messages); err != nil {
			return fmt.Errorf("fill stream: %w", err)
		}
		consumer, err := js.CreateOrUpdateConsumer(ctx, streamName, jetstream.ConsumerConfig{
			Durable:       consumerName,
			AckPolicy:     jetstream.AckExplicitPolicy,
			AckWait:       ackWait,
			MaxAckPending: maxAckPending,
		})
		if err != nil {
			return fmt.Errorf("create consumer: %w", err)
		}
		return t.Measure(func() error {
			if err := consume(consumer, bodies); err != nil {
				return err
			}
			return checkAllAcked(ctx, consumer, t.Messages)
		})
	})
}

// checkAllAcked follows a confirmed last ack, which by itself says nothing of the others.
func checkAllAcked(ctx context.Context, consumer jetstream.Consumer, count int) error {
	info, err := consumer.Info(ctx)
	if err != nil {
		return fmt.Errorf("consumer info: %w", err)
	}
	if want := uint64(count); info.AckFloor.Stream != want || info.Delivered.Consumer != want || info.NumAckPending != 0 {
		return fmt.Errorf("consumer made %d deliveries, has acks up to %d and awaits %d; want %d, all acked",
			info.Delivered.Consumer, info.AckFloor.Stream, info.NumAckPending, want)
	}
	return nil
}
