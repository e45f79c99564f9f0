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

func connectJetStream(ctx context.Context, t *Trial) (jetstream.JetStream, error) {
	conn, err := connect(ctx, t)
	if err != nil {
		return nil, err
	}
	return jetstream.New(conn, jetstream.WithDefaultTimeout(rawnats.Patience))
}

// createStream connects, and makes the stream on file with the rest of config.
func createStream(ctx context.Context, t *Trial, config jetstream.StreamConfig) (jetstream.JetStream, error) {
	js, err := connectJetStream(ctx, t)
	if err != nil {
		return nil, err
	}
	config.Name, config.Storage = streamName, jetstream.FileStorage
	if _, err := js.CreateStream(ctx, config); err != nil {
		return nil, fmt.Errorf("create stream: %w", err)
	}
	return js, nil
}

// holdings are the counts that a stream's state must show.
type holdings struct{ Messages, Subjects, LastSequence int }

func checkHoldings(ctx context.Context, js jetstream.JetStream, name string, want holdings) error {
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return fmt.Errorf("stream info: %w", err)
	}
	state := stream.CachedInfo().State
	if got := (holdings{int(state.Msgs), int(state.NumSubjects), int(state.LastSeq)}); got != want {
		return fmt.Errorf("stream %s holds %+v, want %+v", name, got, want)
	}
	return nil
}

// withStream creates the stream, runs work, and checks that the stream then holds
// exactly the trial's messages.
func withStream(ctx context.Context, t *Trial, work func(jetstream.JetStream) error) error {
	js, err := createStream(ctx, t, jetstream.StreamConfig{Subjects: []string{subject}})
	if err != nil {
		return err
	}
	if err := work(js); err != nil {
		return err
	}
	return checkHoldings(ctx, js, streamName, holdings{Messages: t.Messages, Subjects: 1, LastSequence: t.Messages})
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
		consumer, err := createConsumer(ctx, js, "", t.Messages)
		if err != nil {
			return err
		}
		return t.Measure(func() error {
			if err := consume(consumer, bodies); err != nil {
				return err
			}
			return checkAllAcked(ctx, consumer.Info, t.Messages, t.Messages)
		})
	})
}

func consumerConfig() jetstream.ConsumerConfig {
	return jetstream.ConsumerConfig{
		Durable:       consumerName,
		AckPolicy:     jetstream.AckExplicitPolicy,
		AckWait:       ackWait,
		MaxAckPending: maxAckPending,
	}
}

// createConsumer makes the pull consumer, which must count exactly pending
// messages. The filter may be empty.
func createConsumer(ctx context.Context, js jetstream.JetStream, filter string, pending int) (jetstream.Consumer, error) {
	config := consumerConfig()
	config.FilterSubject = filter
	consumer, err := js.CreateConsumer(ctx, streamName, config)
	if err != nil {
		return nil, fmt.Errorf("create consumer: %w", err)
	}
	if got := consumer.CachedInfo().NumPending; got != uint64(pending) {
		return nil, fmt.Errorf("new consumer has %d messages pending, want %d", got, pending)
	}
	return consumer, nil
}

// checkAllAcked follows a confirmed last ack, which by itself says nothing of the others.
func checkAllAcked(ctx context.Context, consumerInfo func(context.Context) (*jetstream.ConsumerInfo, error), count, lastSeq int) error {
	info, err := consumerInfo(ctx)
	if err != nil {
		return fmt.Errorf("consumer info: %w", err)
	}
	if info.AckFloor.Stream != uint64(lastSeq) || info.Delivered.Consumer != uint64(count) || info.NumAckPending != 0 {
		return fmt.Errorf("consumer made %d deliveries, has acks up to %d and awaits %d; want %d, all acked up to %d",
			info.Delivered.Consumer, info.AckFloor.Stream, info.NumAckPending, count, lastSeq)
	}
	return nil
}
