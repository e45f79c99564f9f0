package dapr_test

import (
	"context"
	"errors"
	"testing"

	"example.com/tribus/binder"
)

// A witness is a binder that tells what the door says to it.
type witness struct {
	binder.Binder
	moved    chan bool  // of each single publish
	verdicts chan error // of each handler
}

func newWitness(t *testing.T) *witness {
	return &witness{newBinder(t), make(chan bool, 100), make(chan error, 100)}
}

type witnessedProducer struct {
	binder.Producer
	moved chan<- bool
}

func (w *witness) BindProducer(ctx context.Context, config binder.ProducerConfig) (binder.Producer, error) {
	producer, err := w.Binder.BindProducer(ctx, config)
	return witnessedProducer{producer, w.moved}, err
}

func (p witnessedProducer) Publish(ctx context.Context, m *binder.Message) error {
	p.moved <- m.Moved
	return p.Producer.Publish(ctx, m)
}

func (w *witness) BindConsumer(ctx context.Context, config binder.ConsumerConfig, handler binder.Handler) (binder.Consumer, error) {
	return w.Binder.BindConsumer(ctx, config, func(ctx context.Context, d *binder.Delivery) error {
		err := handler(ctx, d)
		w.verdicts <- err
		return err
	})
}

func TestDeadLettersAndParkedMessagesAreMarkedAsMoved(t *testing.T) {
	for _, list := range []string{deadList, ordersList} {
		w, c := newWitness(t), startApp(t, list, answerWith(500)).setup()
		c.binder, c.policies.Inbound = w, retries(0)
		startSidecar(t, c).publish("orders", "hi")
		if original, moved := receive(t, w.moved), receive(t, w.moved); original || !moved {
			t.Errorf("%s: the original is marked %v, and its copy %v", list, original, moved)
		}
	}
}

func TestMessageThatKeepsEndingItsStreamLetsOthersGoAhead(t *testing.T) {
	w, c := newWitness(t), noApp()
	c.binder = w
	s := startSidecar(t, c)
	s.publish("orders", "poison")
	for attempt := 1; attempt <= 3; attempt++ {
		stream := s.subscribe("orders", "dead")
		stream.next()
		must(t, stream.CloseSend())
		err := receive(t, w.verdicts)
		for errors.Is(err, binder.ErrHandedBack) { // to the stream before, as it was ending
			err = receive(t, w.verdicts)
		}
		if delay := (binder.Backoff{}).DelayAfter(attempt, err); err == nil || (delay > 0) != (attempt == 3) {
			t.Fatalf("attempt %d ended in %v, and a wait of %v", attempt, err, delay)
		}
	}
}
