package embedded_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/message"
)

func TestQueueIsTheKeyOfARocketMQMessage(t *testing.T) {
	withRig(t, func(r *rig) {
		topic, err := r.broker.EnsureTopic("orders", 0)
		r.must(err)
		batch := r.broker.NewBatch()
		add := func(queue broker.Queue, dialect message.Dialect, body string) {
			batch.Append(topic, queue, &message.Message{Subject: []byte("orders"), Dialect: dialect, Body: []byte(body)})
		}
		add(0, message.RocketMQ, "failing")
		add(0, message.RocketMQ, "behind it")
		add(1, message.RocketMQ, "in another queue")
		add(0, message.Pairs, "with no key")
		r.must(batch.Commit())

		var mu sync.Mutex
		var handled []string
		consumer, err := r.binder.BindConsumer(r.Context(), binder.ConsumerConfig{Destination: "orders", Group: "g", Ordered: true},
			func(_ context.Context, d *binder.Delivery) error {
				if string(d.Body) == "failing" && d.Attempt == 1 {
					return errors.New("not yet")
				}
				mu.Lock()
				defer mu.Unlock()
				handled = append(handled, string(d.Body))
				return nil
			})
		r.must(err)
		<-time.After(time.Minute)
		r.must(consumer.Close(r.Context()))
		if want := []string{"in another queue", "with no key", "failing", "behind it"}; !slices.Equal(handled, want) {
			r.Errorf("handled %q, want %q", handled, want)
		}
	})
}
