// Package kafka is the binder for Apache Kafka, set up by the metadata of Dapr's
// pubsub.kafka component. It can share a cluster, and a group, with that component.
//
// A destination is a topic, and a key picks the partition that Dapr would pick.
//
// Kafka knows one offset for each partition of a group, while handlers finish in
// any order. So the committed offset is that of the first unfinished record, which
// any client can resume from and lose nothing. The commit's metadata says which of
// the later records are unfinished too, with their attempts and due times, so that
// the next consumer, if it is this binder, repeats nothing either.
package kafka

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
)

const capabilities = binder.Order | binder.TTL | binder.Bulk | binder.Headers

func init() { binder.Register(New, "pubsub.kafka") }

// A Binder implements [binder.Binder].
type Binder struct {
	settings  *settings
	logger    *slog.Logger
	client    *kgo.Client // publishes, and asks about topics
	unsent    *semaphore.Weighted
	consumers running.Consumers
}

// New connects to the cluster that a component's metadata names, and from then on
// reconnects by itself. The logger may be nil.
func New(ctx context.Context, metadata map[string]string, logger *slog.Logger) (*Binder, error) {
	s, err := parseSettings(metadata)
	if err != nil {
		return nil, err
	}
	b := &Binder{settings: s, logger: cmp.Or(logger, slog.New(slog.DiscardHandler)), unsent: semaphore.NewWeighted(maxUnsentBytes)}
	if b.client, err = kgo.NewClient(slices.Concat(s.client, s.producer)...); err != nil {
		return nil, fmt.Errorf("the Kafka client refuses the metadata: %w", err)
	}
	if err := b.client.Ping(ctx); err != nil {
		b.client.Close()
		return nil, fmt.Errorf("cannot connect to brokers %s: %w", strings.Join(s.brokers, ","), err)
	}
	return b, nil
}

// Capabilities implements [binder.Binder].
func (b *Binder) Capabilities() binder.Capabilities { return capabilities }

// BindProducer implements [binder.Binder].
func (b *Binder) BindProducer(ctx context.Context, config binder.ProducerConfig) (binder.Producer, error) {
	if err := cmp.Or(b.consumers.Usable(ctx), config.Check(capabilities), checkTopic(config.Destination)); err != nil {
		return nil, err
	}
	if _, err := b.findTopic(ctx, config.Destination); err != nil {
		return nil, err
	}
	return &producer{binder: b, topic: config.Destination}, nil
}

// BindConsumer implements [binder.Binder]. A new group starts at the oldest
// record, unlike Dapr's, unless initialOffset is "newest" in the metadata of the
// component or of config. The component's consumerGroup, if set, names the group.
func (b *Binder) BindConsumer(ctx context.Context, config binder.ConsumerConfig, handler binder.Handler) (binder.Consumer, error) {
	fromOldest, err := b.settings.parseSubscription(config.Metadata)
	if err = cmp.Or(b.consumers.Usable(ctx), config.Check(capabilities), checkTopic(config.Destination), err); err != nil {
		return nil, err
	}
	config.Group, config.Backoff = cmp.Or(b.settings.group, config.Group), cmp.Or(b.settings.backoff, config.Backoff)
	ends, err := b.findTopic(ctx, config.Destination)
	if err != nil {
		return nil, err
	}
	if fromOldest {
		ends = nil
	}
	c := newConsumer(b, config, ends, handler)
	started, err := b.consumers.Start(c.run)
	if err != nil {
		return nil, err
	}
	if err := c.awaitJoin(ctx); err != nil {
		_ = started.Close(ctx) // Not to have joined is the error that matters.
		return nil, fmt.Errorf("cannot join the Kafka group %s: %w", config.Group, err)
	}
	return started, nil
}

var legalTopic = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-zA-Z0-9._-]+$`) })

func checkTopic(name string) error {
	if !legalTopic().MatchString(name) || len(name) > 249 || name == "." || name == ".." {
		return fmt.Errorf("%.100q cannot be a Kafka topic, whose name is up to 249 letters, digits, dots, dashes and underscores", name)
	}
	return nil
}

// Close implements [binder.Binder].
func (b *Binder) Close(ctx context.Context) error {
	defer b.client.Close()
	return b.consumers.Close(ctx)
}
