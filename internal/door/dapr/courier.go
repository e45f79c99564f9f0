package dapr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"

	"example.com/tribus/binder"
	"example.com/tribus/internal/door/dapr/app"
)

const (
	defaultConcurrency = 64
	maxConcurrency     = 10_000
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
	config := binder.ConsumerConfig{Backoff: opts.Backoff}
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

// brokerSettings are the subscription metadata with which Dapr's components
// choose or decode messages. To ignore one would deliver the wrong thing.
var brokerSettings = map[string][]string{
	"pubsub.kafka":    {"topicsPattern", "valueSchemaType"},
	"pubsub.rabbitmq": {"routingKey", "queueName"},
	"pubsub.rocketmq": {"rocketmq-sub-expression"},
}

func refuseBrokerSettings(c *component, sub *subscription) error {
	for _, name := range brokerSettings[c.Type] {
		if sub.setting(name) != "" {
			return fmt.Errorf("the subscription metadata %s is not supported", name)
		}
	}
	return nil
}

func isOrdered(c *component, sub *subscription) (bool, error) {
	inherited, _ := c.Metadata.Get("ordered")
	value := cmp.Or(sub.setting("ordered"), inherited, "false")
	ordered, err := strconv.ParseBool(value)
	if err != nil {
		return false, fmt.Errorf("ordered must be true or false: actual is '%s'", value)
	}
	return ordered, nil
}

// concurrency reads the limit on a subscription's calls, under the names that
// Dapr's components give it.
func concurrency(c *component, sub *subscription, byDefault int) (int, error) {
	inherited, _ := c.Metadata.Get("concurrency")
	switch value := cmp.Or(sub.setting("maxConcurrentHandlers"), inherited); value {
	case "", "0", "parallel":
		return min(byDefault, maxConcurrency), nil
	case "single":
		return 1, nil
	default:
		n, err := strconv.Atoi(value)
		if err != nil || n < 1 || n > maxConcurrency {
			return 0, fmt.Errorf("maxConcurrentHandlers and concurrency must be from 1 to %d: actual is '%s'", maxConcurrency, value)
		}
		return n, nil
	}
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
	return c.component.mayReceive(c.topicOf(d)) && (!isParked(d) || strings.Contains(c.sub.Topic, parkedInfix))
}

// turns bounds how many do something at once. Nil is no bound.
type turns chan struct{}

func newTurns(limit int) turns {
	if limit == 0 {
		return nil
	}
	return make(turns, limit)
}

// acquire reports false if ctx ends while it waits.
func (t turns) acquire(ctx context.Context) bool {
	if t == nil {
		return true
	}
	select {
	case t <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (t turns) release() {
	if t != nil {
		<-t
	}
}
