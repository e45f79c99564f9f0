// Package rocketmq is the binder for RocketMQ, set up by the metadata of Dapr's
// pubsub.rocketmq component. It can share topics and groups with that component,
// and with any push consumer.
//
// Messages are sent by rocketmq-client-go. That client's consumers move a queue
// while its handlers run, so pulls, locks and offsets are this package's own work.
//
// Invariants:
//  1. A queue's committed offset is that of its oldest unfinished message.
//  2. A failed message is finished only once the broker has it in the retry topic.
//  3. A member keeps a queue's lock until its handlers have returned and its offset
//     is committed, so that the next owner repeats nothing.
package rocketmq

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"sync"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/rocketmqclient"
)

func init() { binder.Register(New, "pubsub.rocketmq") }

// A Binder implements [binder.Binder] and [binder.Transactor].
type Binder struct {
	settings  *settings
	logger    *slog.Logger
	client    *rocketmqclient.Client
	sender    *sender
	consumers running.Consumers

	mu      sync.Mutex
	members map[string]*member // by group
}

// New checks that a NameServer of the component answers. From then on the binder
// reconnects by itself. The logger may be nil.
func New(ctx context.Context, metadata map[string]string, logger *slog.Logger) (*Binder, error) {
	s, err := parseSettings(metadata)
	if err != nil {
		return nil, err
	}
	b := &Binder{
		settings: s, logger: cmp.Or(logger, slog.New(slog.DiscardHandler)), client: rocketmqclient.New(s.connection, nil), members: make(map[string]*member),
	}
	if _, err = b.client.Brokers(ctx); err == nil {
		b.sender, err = startSender(s)
	}
	if err != nil {
		b.client.Close()
		return nil, err
	}
	return b, nil
}

// Capabilities implements [binder.Binder].
func (b *Binder) Capabilities() binder.Capabilities {
	all := binder.Order | binder.Delay | binder.Transactions | binder.TTL | binder.Bulk | binder.Headers
	if b.settings.ignoreKeys {
		return all &^ binder.Order
	}
	return all
}

// BindProducer implements [binder.Binder].
func (b *Binder) BindProducer(ctx context.Context, config binder.ProducerConfig) (binder.Producer, error) {
	topic, err := b.settings.topicName(config.Destination)
	if err = cmp.Or(b.consumers.Usable(ctx), config.Check(b.Capabilities()), err); err != nil {
		return nil, err
	}
	p := &producer{binder: b, topic: topic}
	if config.Needs.Has(binder.Delay) {
		if err := p.requireTimers(ctx); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// BindConsumer implements [binder.Binder]. The component's consumerGroup, if it has
// one, is the group.
func (b *Binder) BindConsumer(ctx context.Context, config binder.ConsumerConfig, handler binder.Handler) (binder.Consumer, error) {
	if err := cmp.Or(b.consumers.Usable(ctx), config.Check(b.Capabilities())); err != nil {
		return nil, err
	}
	group, groupErr := b.settings.groupName(cmp.Or(b.settings.consumerGroup, config.Group))
	s, err := newSubscription(b.settings, config, handler)
	if err = cmp.Or(groupErr, err); err != nil {
		return nil, err
	}
	if err := b.probe(ctx, group, s); err != nil {
		return nil, err
	}
	return b.consumers.Start(func(taking, handling context.Context) {
		s.taking, s.handling = taking, handling
		m := b.join(group, s)
		<-taking.Done()
		b.leave(m, s)
	})
}

// probe tries one pull, so that a filter or a permission that the broker refuses
// fails the bind. A broker that is merely away does not.
func (b *Binder) probe(ctx context.Context, group string, s *subscription) error {
	route, err := b.client.Route(ctx, s.topic)
	if err == nil && len(route.Queues) > 0 {
		_, _, err = b.client.Pull(ctx, route.Queues[0], rocketmqclient.Pull{Group: group, Filter: s.filter, Offset: math.MaxInt32, Count: 1})
	}
	if _, refused := errors.AsType[*rocketmqclient.Refusal](err); refused && !rocketmqclient.Refused(err, remoting.TopicNotExist) {
		return fmt.Errorf("group %s cannot consume %s: %w", group, s.topic, err)
	}
	return nil
}

func (b *Binder) join(group string, s *subscription) *member {
	b.mu.Lock()
	defer b.mu.Unlock()
	m := b.members[group]
	if m == nil {
		m = startMember(b, group)
		b.members[group] = m
	}
	m.subscribe(s)
	return m
}

// leave returns once the subscription's handlers have returned and its queues are given up.
func (b *Binder) leave(m *member, s *subscription) {
	m.drain(s)
	b.mu.Lock()
	last := m.unsubscribe(s)
	if last {
		delete(b.members, m.Group)
	}
	b.mu.Unlock()
	if last {
		m.stop()
	}
}

// Close implements [binder.Binder].
func (b *Binder) Close(ctx context.Context) error {
	defer b.client.Close()
	defer b.sender.stop()
	return b.consumers.Close(ctx)
}

// newMember gives each membership an id of its own, as the brokers tell members apart by it alone.
func (b *Binder) newMember(group string) rocketmqclient.Member {
	host, _ := os.Hostname()
	return rocketmqclient.Member{ClientID: fmt.Sprintf("%s@%s#%s", host, b.settings.instance, rand.Text()[:12]), Group: group}
}
