// Package embedded is the binder for a Tribus broker in the same process.
//
// A destination is the topic of that name, made on first use. If a stream
// captures the name as a subject, it is that subject of that stream instead.
package embedded

import (
	"cmp"
	"context"
	"log/slog"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
	"example.com/tribus/internal/broker"
)

const capabilities = binder.Order | binder.Delay | binder.Transactions | binder.TTL | binder.Bulk | binder.Headers

// A Binder implements [binder.Binder].
type Binder struct {
	broker    *broker.Broker
	logger    *slog.Logger
	consumers running.Consumers
}

// New returns a binder for b, which must stay open until the binder is closed.
// The logger may be nil.
func New(b *broker.Broker, logger *slog.Logger) *Binder {
	shareBusy(b)
	return &Binder{broker: b, logger: cmp.Or(logger, slog.New(slog.DiscardHandler))}
}

// Capabilities implements [binder.Binder].
func (b *Binder) Capabilities() binder.Capabilities { return capabilities }

// BindProducer implements [binder.Binder].
func (b *Binder) BindProducer(ctx context.Context, config binder.ProducerConfig) (binder.Producer, error) {
	if err := cmp.Or(b.consumers.Usable(ctx), config.Check(capabilities)); err != nil {
		return nil, err
	}
	p, err := b.newProducer(config.Destination)
	if err != nil {
		return nil, err
	}
	return p, nil
}

// BindConsumer implements [binder.Binder].
func (b *Binder) BindConsumer(ctx context.Context, config binder.ConsumerConfig, handler binder.Handler) (binder.Consumer, error) {
	if err := cmp.Or(b.consumers.Usable(ctx), config.Check(capabilities)); err != nil {
		return nil, err
	}
	from, err := openSources(newDestination(b.broker, config.Destination), config)
	if err != nil {
		return nil, err
	}
	return b.consumers.Start(newConsumer(b, config, from, handler).run)
}

// Close implements [binder.Binder]. It leaves the broker open.
func (b *Binder) Close(ctx context.Context) error { return b.consumers.Close(ctx) }
