// Package redis is the binder for Redis Streams, set up by the metadata of Dapr's
// pubsub.redis component. It can share a server, and a group, with that component.
// It needs Redis 6.2 or later, or Valkey.
//
// A destination is the stream with that key. All that a group knows is in the
// stream's own list of pending entries, so there are no other keys and no scripts:
//  1. An entry that is being handled belongs to the consumer named as the group,
//     as in Dapr. Its idle time is reset while it is held, and one that has been
//     idle for processingTimeout was a dead instance's.
//  2. An entry that failed belongs to the consumer GROUP-retry. It is due once it
//     has been idle for a day, and is given the idle time that makes it so when
//     its delay ends.
//  3. An entry is taken with XCLAIM and the idle time that made it due, so of
//     several instances only one gets it.
package redis

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
)

const capabilities = binder.TTL | binder.Bulk | binder.Headers

func init() { binder.Register(New, "pubsub.redis") }

// A Binder implements [binder.Binder].
type Binder struct {
	settings  *settings
	logger    *slog.Logger
	client    goredis.UniversalClient
	appends   pipeline
	consumers running.Consumers
}

// New connects to the server that a component's metadata names, and from then on
// reconnects by itself. The logger may be nil.
func New(ctx context.Context, metadata map[string]string, logger *slog.Logger) (*Binder, error) {
	s, err := parseSettings(metadata)
	if err != nil {
		return nil, err
	}
	client := goredis.NewUniversalClient(&s.client)
	if err := client.Ping(ctx).Err(); err != nil {
		_ = client.Close() // It has nothing to flush.
		return nil, fmt.Errorf("cannot connect to redisHost %s: %w", strings.Join(s.client.Addrs, ","), err)
	}
	return &Binder{settings: s, logger: cmp.Or(logger, slog.New(slog.DiscardHandler)), client: client, appends: pipeline{client: client}}, nil
}

// Capabilities implements [binder.Binder].
func (b *Binder) Capabilities() binder.Capabilities { return capabilities }

// BindProducer implements [binder.Binder].
func (b *Binder) BindProducer(ctx context.Context, config binder.ProducerConfig) (binder.Producer, error) {
	if err := cmp.Or(b.consumers.Usable(ctx), config.Check(capabilities)); err != nil {
		return nil, err
	}
	return &producer{binder: b, stream: config.Destination}, nil
}

// BindConsumer implements [binder.Binder].
func (b *Binder) BindConsumer(ctx context.Context, config binder.ConsumerConfig, handler binder.Handler) (binder.Consumer, error) {
	if err := cmp.Or(b.consumers.Usable(ctx), config.Check(capabilities)); err != nil {
		return nil, err
	}
	g := group{client: b.client, stream: config.Destination, name: config.Group}
	if err := g.create(ctx); err != nil {
		return nil, fmt.Errorf("cannot create the group %q of the Redis stream %q: %w", g.name, g.stream, err)
	}
	if _, err := g.pending(ctx, g.retrying(), longestDelay, "-", 1); err != nil {
		return nil, fmt.Errorf("cannot list pending entries, which needs Redis 6.2 or later: %w", err)
	}
	return b.consumers.Start(newConsumer(b, g, config, handler).run)
}

// Close implements [binder.Binder].
func (b *Binder) Close(ctx context.Context) error {
	err := b.consumers.Close(ctx)
	_ = b.client.Close() // It fails only if it is closed already.
	b.appends.drain()
	return err
}
