package dapr

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"

	"example.com/tribus/binder"
	"example.com/tribus/internal/door/dapr/app"
)

// A destination is where a courier takes its messages.
type destination struct {
	app.Receiver
	// deliverBulk is nil for a stream.
	deliverBulk func(ctx context.Context, events []*app.Event, outcomes []error)
	turns       turns
	// lost, if set, is told that the app is unreachable.
	lost func()
}

// A courier takes the messages of one subscription to the app.
type courier struct {
	component *component
	sub       *subscription
	to        destination
	logger    *slog.Logger
	config    binder.ConsumerConfig
	// maxBulkBytes is where a batch goes on in another call.
	maxBulkBytes int

	taking phase           // ending it stops the courier
	closed <-chan struct{} // once it has stopped, and its handlers have returned

	lastWarning   atomic.Int64 // Unix seconds
	hasParkingLot atomic.Bool
}

// newCourier returns a courier that is yet to start, or what is wrong with sub.
func newCourier(opts *Options, c *component, sub *subscription, to destination) (*courier, error) {
	if c.group == "" {
		return nil, errors.New("there is no app id to name the consumer group: start Tribus with --app-id")
	}
	config := binder.ConsumerConfig{Backoff: opts.Backoff, Metadata: sub.Metadata}
	var orderErr, concurrencyErr error
	config.Ordered, orderErr = isOrdered(c, sub)
	config.Concurrency, concurrencyErr = concurrency(c, sub, cmp.Or(cap(to.turns), defaultConcurrency))
	if err := cmp.Or(sub.flaw, orderErr, concurrencyErr, refuseBrokerSettings(c, sub)); err != nil {
		return nil, err
	}
	return &courier{
		component: c, sub: sub, to: to, logger: c.logger.With("topic", sub.Topic),
		config: config, maxBulkBytes: opts.MaxBodyBytes / 2,
	}, nil
}

// start binds the courier's consumer.
func (c *courier) start() (err error) {
	c.taking = newPhase(c.component.taking)
	config, attempt := c.config, binder.Handler(c.attempt)
	if c.sub.Bulk.Enabled {
		config.Concurrency, attempt = c.gather()
	}
	c.closed, err = c.component.consume(c.taking, c.sub.Topic, config, func(ctx context.Context, d *binder.Delivery) error {
		if c.taking.Err() != nil {
			return binder.ErrHandedBack // The consumer is about to be closed.
		}
		if c.topicOf(d) != c.sub.Topic && !c.wantsMatch(d) {
			return nil
		}
		return c.settle(ctx, d, attempt(ctx, d))
	})
	if err != nil {
		c.taking.end()
		return err
	}
	c.component.enlist(c)
	c.logger.Info("subscribed", "type", c.sub.origin, "group", c.component.group)
	if c.sub.DeadLetterTopic == c.sub.Topic {
		c.logger.Warn("the deadLetterTopic is the topic itself, so it is not used")
	}
	return nil
}

// wantsMatch reports whether a message that a wildcard matched is for the app. A
// parked one is a second copy, which only a pattern of parking topics asks for.
func (c *courier) wantsMatch(d *binder.Delivery) bool {
	return c.component.mayReceive(c.topicOf(d)) && (!isParked(d) || strings.Contains(c.sub.Topic, binder.ParkedInfix))
}
