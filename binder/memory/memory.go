// Package memory is the binder for Dapr's pubsub.in-memory: a broker that is
// private to one binder, and stores nothing.
//
// Like the original, it keeps few of the promises of package binder:
//   - There are no groups. Every consumer gets a copy of what is published while
//     it is bound, and loses what it has not handled when it closes.
//   - A consumer runs one handler at a time, in the order of publishing.
//   - A message whose handler fails is logged and lost. Only [binder.RetryAfter]
//     and [binder.ErrHandedBack] bring it back, and the rest wait meanwhile.
//
// A consumer's destination may end in "*", which matches one character or more.
// Publish waits while a consumer is 1,024 messages or 32 MiB behind.
package memory

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
)

const capabilities = binder.Order | binder.TTL | binder.Bulk | binder.Wildcards | binder.Headers

// A Binder implements [binder.Binder].
type Binder struct {
	logger    *slog.Logger
	consumers running.Consumers
	// A message's id is unlike those of earlier processes, since apps remember ids.
	idPrefix  string
	published atomic.Uint64

	mu    sync.Mutex
	bound []*consumer // replaced, never changed
}

// New returns a binder with a broker of its own. The logger may be nil.
func New(logger *slog.Logger) *Binder {
	return &Binder{logger: cmp.Or(logger, slog.New(slog.DiscardHandler)), idPrefix: strconv.FormatInt(time.Now().UnixNano(), 36) + "-"}
}

// Capabilities implements [binder.Binder].
func (b *Binder) Capabilities() binder.Capabilities { return capabilities }

// BindProducer implements [binder.Binder].
func (b *Binder) BindProducer(ctx context.Context, config binder.ProducerConfig) (binder.Producer, error) {
	if err := cmp.Or(b.consumers.Usable(ctx), config.Check(capabilities)); err != nil {
		return nil, err
	}
	return &producer{binder: b, destination: config.Destination}, nil
}

// BindConsumer implements [binder.Binder].
func (b *Binder) BindConsumer(ctx context.Context, config binder.ConsumerConfig, handler binder.Handler) (binder.Consumer, error) {
	if err := cmp.Or(b.consumers.Usable(ctx), config.Check(capabilities)); err != nil {
		return nil, err
	}
	c := newConsumer(config.Destination, handler, b.logger)
	b.mu.Lock()
	defer b.mu.Unlock()
	started, err := b.consumers.Start(func(taking, handling context.Context) {
		defer b.unbind(c)
		c.run(taking, handling)
	})
	if err == nil {
		b.bound = append(slices.Clip(b.bound), c)
	}
	return started, err
}

func (b *Binder) unbind(c *consumer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.bound = slices.DeleteFunc(slices.Clone(b.bound), func(other *consumer) bool { return other == c })
}

// Close implements [binder.Binder].
func (b *Binder) Close(ctx context.Context) error { return b.consumers.Close(ctx) }

type producer struct {
	binder      *Binder
	destination string
}

// Publish returns once every consumer has the message in its queue.
func (p *producer) Publish(ctx context.Context, m *binder.Message) error {
	b := p.binder
	if err := cmp.Or(b.consumers.Usable(ctx), m.Check(capabilities)); err != nil {
		return err
	}
	b.mu.Lock()
	bound := b.bound
	b.mu.Unlock()

	d := binder.Delivery{
		Message: *m, Destination: p.destination,
		ID: b.idPrefix + strconv.FormatUint(b.published.Add(1), 10), Time: time.Now(), Attempt: 1,
	}
	d.Moved = false
	for _, c := range bound {
		if c.matches(p.destination) {
			if err := c.enqueue(ctx, &d); err != nil {
				return err
			}
		}
	}
	return nil
}

// PublishAll implements [binder.Producer].
func (p *producer) PublishAll(ctx context.Context, messages []binder.Message) []error {
	var outcomes running.Outcomes
	for i := range messages {
		outcomes.Set(i, len(messages), p.Publish(ctx, &messages[i]))
	}
	return outcomes
}
