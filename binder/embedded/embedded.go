// Package embedded is the binder for a Tribus broker in the same process.
//
// A destination is the topic of that name, made on first use. If a stream
// captures the name as a subject, it is that subject of that stream instead.
package embedded

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"example.com/tribus/binder"
	"example.com/tribus/internal/broker"
)

const capabilities = binder.TTL

// A Binder implements [binder.Binder].
type Binder struct {
	broker *broker.Broker
	logger *slog.Logger
	closed atomic.Bool // set under mu
	// carried counts the groups that producers have put in a topic, which tells
	// consumers to look for theirs.
	carried atomic.Uint64

	mu        sync.Mutex
	consumers map[*consumer]struct{}
}

// New returns a binder for b, which must stay open until the binder is closed.
// The logger may be nil.
func New(b *broker.Broker, logger *slog.Logger) *Binder {
	return &Binder{broker: b, logger: cmp.Or(logger, slog.New(slog.DiscardHandler)), consumers: make(map[*consumer]struct{})}
}

// Capabilities implements [binder.Binder].
func (b *Binder) Capabilities() binder.Capabilities { return capabilities }

// BindProducer implements [binder.Binder].
func (b *Binder) BindProducer(ctx context.Context, config binder.ProducerConfig) (binder.Producer, error) {
	if err := cmp.Or(b.usable(ctx), config.Check(capabilities)); err != nil {
		return nil, err
	}
	p := &producer{binder: b, destination: newDestination(b.broker, config.Destination)}
	if _, err := p.destination.topic(); err != nil {
		return nil, err
	}
	return p, nil
}

// BindConsumer implements [binder.Binder].
func (b *Binder) BindConsumer(ctx context.Context, config binder.ConsumerConfig, handler binder.Handler) (binder.Consumer, error) {
	if err := cmp.Or(b.usable(ctx), config.Check(capabilities)); err != nil {
		return nil, err
	}
	from, err := openSources(b, newDestination(b.broker, config.Destination), config.Group)
	if err != nil {
		return nil, err
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed.Load() {
		return nil, binder.ErrClosed
	}
	c := newConsumer(b, config, from, handler)
	b.consumers[c] = struct{}{}
	go c.run()
	return c, nil
}

// Close implements [binder.Binder]. It leaves the broker open.
func (b *Binder) Close(ctx context.Context) error {
	var err error
	// Handlers may publish while they finish, so the binder closes after them. A
	// second round catches consumers that were bound during the first.
	for consumers := b.closeIfIdle(); len(consumers) > 0; consumers = b.closeIfIdle() {
		for _, c := range consumers {
			c.stopTaking()
			defer context.AfterFunc(ctx, c.cancelHandlers)()
		}
		for _, c := range consumers {
			err = cmp.Or(err, c.Close(ctx))
		}
	}
	return err
}

// closeIfIdle returns the open consumers, and closes b if there are none.
func (b *Binder) closeIfIdle() []*consumer {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.consumers) == 0 {
		b.closed.Store(true)
	}
	return slices.Collect(maps.Keys(b.consumers))
}

func (b *Binder) forget(c *consumer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.consumers, c)
}

func (b *Binder) usable(ctx context.Context) error {
	if b.closed.Load() {
		return binder.ErrClosed
	}
	return ctx.Err()
}
