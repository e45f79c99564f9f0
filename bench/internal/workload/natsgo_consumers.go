package workload

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/bench/internal/rawnats"
)

const filteredSubjects = 50

func natsgoPush(ctx context.Context, t *Trial) error {
	bodies := newBodies(smallBytes, t.Seed)
	return withRequester(ctx, t, bodies, func(js jetstream.JetStream, publisher *requester) error {
		if err := publisher.publishPipelined(t.Messages); err != nil {
			return fmt.Errorf("fill stream: %w", err)
		}
		config := consumerConfig()
		config.DeliverSubject, config.FlowControl, config.IdleHeartbeat = nats.NewInbox(), true, rawnats.Patience
		consumer, err := js.CreatePushConsumer(ctx, streamName, config)
		if err != nil {
			return fmt.Errorf("create consumer: %w", err)
		}
		return t.Measure(func() error {
			if err := consumeAndAck(ctx, t, bodies, consumer.Consume); err != nil {
				return err
			}
			return checkAllAcked(ctx, consumer.Info, t.Messages, t.Messages)
		})
	})
}

func natsgoFiltered(ctx context.Context, t *Trial) error {
	js, err := createStream(ctx, t, jetstream.StreamConfig{Subjects: []string{subject + ".*"}})
	if err != nil {
		return err
	}
	const wanted = filteredSubjects - 1
	subjects, total := shuffledSubjects(filteredSubjects, t.Seed), t.Messages*filteredSubjects
	bodies := newBodies(smallBytes, t.Seed)
	publisher, err := dialComposer(ctx, t, streamName, func(d *draft, i int) {
		number := total // no delivery may have it
		if i%filteredSubjects == wanted {
			number = i / filteredSubjects
		}
		d.subject, d.body = append(d.subject[:0], subjects[i%filteredSubjects]...), bodies.write(d.body, number)
	})
	if err != nil {
		return err
	}
	if err := publisher.publish(0, total); err != nil {
		return fmt.Errorf("fill stream: %w", err)
	}
	// Creation is measured, since that is when a server counts what the filter matches.
	return t.Measure(func() error {
		consumer, err := createConsumer(ctx, js, subjects[wanted], t.Messages)
		if err != nil {
			return err
		}
		if err := consumeAndAck(ctx, t, bodies, consumer.Consume); err != nil {
			return err
		}
		return checkAllAcked(ctx, consumer.Info, t.Messages, total)
	})
}

func natsgoWorkQueue(ctx context.Context, t *Trial) error {
	worker, err := createStream(ctx, t, jetstream.StreamConfig{Subjects: []string{subject}, Retention: jetstream.WorkQueuePolicy})
	if err != nil {
		return err
	}
	consumer, err := createConsumer(ctx, worker, "", 0)
	if err != nil {
		return err
	}
	publisher, err := connectJetStream(ctx, t)
	if err != nil {
		return err
	}
	bodies := newBodies(smallBytes, t.Seed)
	return t.Measure(func() error {
		t.start(func() error { return publishAsync(ctx, publisher, bodies, t.Messages) })
		if err := consumeAndAck(ctx, t, bodies, consumer.Consume); err != nil {
			return err
		}
		t.background.Wait()
		if err := checkAllAcked(ctx, consumer.Info, t.Messages, t.Messages); err != nil {
			return err
		}
		return checkHoldings(ctx, worker, streamName, holdings{LastSequence: t.Messages})
	})
}
