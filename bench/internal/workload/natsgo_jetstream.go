package workload

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/bench/internal/rawnats"
)

func natsgoPublishSync(ctx context.Context, t *Trial) error {
	return withStream(ctx, t, func(js jetstream.JetStream) error {
		bodies := newBodies(smallBytes, t.Seed)
		var body []byte
		return t.measureEach(func(i int) error {
			body = bodies.write(body, i)
			ack, err := js.Publish(ctx, subject, body)
			if err != nil {
				return fmt.Errorf("publish %d: %w", i, err)
			}
			return checkSequence(ack.Sequence, i+1)
		})
	})
}

func natsgoPublishAsync(ctx context.Context, t *Trial) error {
	return withStream(ctx, t, func(js jetstream.JetStream) error {
		bodies := newBodies(smallBytes, t.Seed)
		return t.Measure(func() error { return publishAsync(ctx, js, bodies, t.Messages) })
	})
}

// publishAsync stores count messages in an empty stream.
func publishAsync(ctx context.Context, js jetstream.JetStream, bodies *bodies, count int) (err error) {
	// The library keeps a body until its ack, so each place in the window has its own.
	var window [publishWindow]struct {
		body []byte
		ack  jetstream.PubAckFuture
	}
	stalled := time.NewTimer(rawnats.Patience)
	defer stalled.Stop()
	for i := 0; i < count+publishWindow && err == nil; i++ {
		place := &window[i%publishWindow]
		if i%publishWindow == 0 {
			stalled.Reset(rawnats.Patience)
		}
		if i >= publishWindow {
			err = awaitPubAck(ctx, place.ack, i-publishWindow+1, stalled.C)
		}
		if i < count && err == nil {
			place.body = bodies.write(place.body, i)
			place.ack, err = js.PublishAsync(subject, place.body)
		}
	}
	return err
}

func awaitPubAck(ctx context.Context, future jetstream.PubAckFuture, seq int, stalled <-chan time.Time) error {
	select {
	case ack := <-future.Ok():
		return checkSequence(ack.Sequence, seq)
	case err := <-future.Err():
		return fmt.Errorf("publish of sequence %d: %w", seq, err)
	case <-stalled:
		return fmt.Errorf("no ack for sequence %d", seq)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func natsgoConsume(ctx context.Context, t *Trial) error {
	return measureConsumer(ctx, t, func(consumer jetstream.Consumer, bodies *bodies) error {
		return consumeAndAck(ctx, t, bodies, consumer.Consume)
	})
}

// consumeAndAck checks and acks the trial's messages, and has the last ack
// confirmed. It takes the Consume method of a pull or a push consumer.
func consumeAndAck[Option any](ctx context.Context, t *Trial, bodies *bodies,
	consume func(jetstream.MessageHandler, ...Option) (jetstream.ConsumeContext, error),
) error {
	subscriber := &checker{progress: newProgress(), trial: t, bodies: bodies}
	onError := jetstream.ConsumeErrHandler(func(_ jetstream.ConsumeContext, err error) { t.failOn(err) })
	consuming, err := consume(func(m jetstream.Msg) {
		if subscriber.seen == t.Messages-1 {
			t.failOn(m.DoubleAck(ctx))
		} else {
			t.failOn(m.Ack())
		}
		subscriber.check(m.Data())
	}, any(onError).(Option))
	if err != nil {
		return err
	}
	defer consuming.Stop()
	return subscriber.await(ctx, t.Messages)
}
