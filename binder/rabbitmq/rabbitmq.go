// Package rabbitmq is the binder for RabbitMQ 3.10 and later, set up by the metadata
// of Dapr's pubsub.rabbitmq component. It can share a broker with that component.
//
// A destination is an exchange, and a group is the queue GROUP-DESTINATION. A failed
// message waits out its backoff in a retry queue, which then returns it.
//
// RabbitMQ keeps a message only in the queues that exist when it is published, so a
// new group starts when it is first bound. A group outlives its last binder, unless
// deletedWhenUnused is true or Dapr has made its queue with that default.
package rabbitmq

import (
	"cmp"
	"context"
	"hash/maphash"
	"log/slog"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/redial"
	"example.com/tribus/binder/internal/running"
)

const capabilities = binder.TTL | binder.Bulk | binder.Headers

func init() { binder.Register(New, "pubsub.rabbitmq") }

// A Binder implements [binder.Binder].
type Binder struct {
	settings  *settings
	logger    *slog.Logger
	consumers running.Consumers
	keepers   *keepers

	// A broker that is short of memory stops reading from publishers. Acknowledgements
	// are what would relieve it, so they have a connection of their own.
	publishing, consuming *redial.Slot[*connection]
	// A broker refuses a publish by closing its channel, which fails every other one
	// in flight there. So destinations are spread over many, opened as needed.
	lanes    [64]*redial.Slot[*lane]
	laneSeed maphash.Seed
}

// New connects to the broker that a component's metadata names, and from then on
// reconnects by itself. The logger may be nil.
func New(ctx context.Context, metadata map[string]string, logger *slog.Logger) (*Binder, error) {
	s, err := parseSettings(metadata)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	b := &Binder{settings: s, logger: cmp.Or(logger, slog.New(slog.DiscardHandler)), keepers: newKeepers(), laneSeed: maphash.MakeSeed()}
	b.publishing, b.consuming = redial.New(b.dial), redial.New(b.dial)
	for i := range b.lanes {
		b.lanes[i] = redial.New(b.openLane)
	}
	if _, err := b.publishing.TryOnce(ctx); err != nil {
		return nil, err
	}
	return b, nil
}

// laneFor returns where to publish to the exchange or queue of the given name.
func (b *Binder) laneFor(name string) *redial.Slot[*lane] {
	return b.lanes[maphash.String(b.laneSeed, name)%uint64(len(b.lanes))]
}

// Capabilities implements [binder.Binder].
func (b *Binder) Capabilities() binder.Capabilities { return capabilities }

// BindProducer implements [binder.Binder].
func (b *Binder) BindProducer(ctx context.Context, config binder.ProducerConfig) (binder.Producer, error) {
	if err := cmp.Or(b.consumers.Usable(ctx), config.Check(capabilities), checkName("exchange", config.Destination, maxShortString)); err != nil {
		return nil, err
	}
	s := b.settings
	p := &producer{binder: b, exchange: s.newExchange(config.Destination, s.exchangeKind, s.durable), lane: b.laneFor(config.Destination)}
	if _, err := p.prepare(ctx); err != nil {
		return nil, err
	}
	return p, nil
}

// BindConsumer implements [binder.Binder].
func (b *Binder) BindConsumer(ctx context.Context, config binder.ConsumerConfig, handler binder.Handler) (binder.Consumer, error) {
	if err := cmp.Or(b.consumers.Usable(ctx), config.Check(capabilities)); err != nil {
		return nil, err
	}
	q, err := b.settings.parseQueue(config)
	if err != nil {
		return nil, err
	}
	c := newConsumer(b, config, q, handler)
	first, err := c.subscribe(ctx)
	if err != nil {
		return nil, err
	}
	if first.kept {
		c.logger.Warn("this queue was made with deletedWhenUnused, so RabbitMQ deletes it and its backlog once no instance is connected; the next that Tribus makes will last")
	}
	consumer, err := b.consumers.Start(func(taking, handling context.Context) { c.run(taking, handling, first) })
	if err != nil {
		first.close()
	}
	return consumer, err
}

// Close implements [binder.Binder].
func (b *Binder) Close(ctx context.Context) error {
	defer b.publishing.Close((*connection).hangUp)
	defer b.consuming.Close((*connection).hangUp)
	b.keepers.close()
	return b.consumers.Close(ctx)
}
