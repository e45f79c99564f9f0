// Package mqtt is the binder for MQTT 3.1.1, set up by the metadata of Dapr's
// pubsub.mqtt3 component. It can share a broker with that component.
//
// A destination is a topic, or for a consumer a filter. A group is a session, and its
// name is the client id. MQTT keeps fewer of package binder's promises than most:
//   - Only the body travels, so there is no [binder.Headers], and Attempt is counted
//     by the process.
//   - A new group starts when it is first bound.
//   - A session has one connection, so one binder at a time can consume for a group.
//     The next takes over what the last left unfinished. To share the work, several
//     groups consume "$share/NAME/TOPIC".
//   - A failed message stays unacknowledged until it succeeds, and the broker stops
//     sending once its limit of such messages is reached.
package mqtt

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"sync"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
)

const capabilities = binder.Bulk | binder.Wildcards

func init() { binder.Register(New, "pubsub.mqtt3", "pubsub.mqtt") }

// A Binder implements [binder.Binder].
type Binder struct {
	settings  *settings
	logger    *slog.Logger
	consumers running.Consumers
	publisher *session
	// exactlyOnce has a place for each publish at QoS 2 that is in flight.
	exactlyOnce chan struct{}

	// mu is held while a session is closed, so that the next of its name follows it.
	mu       sync.Mutex
	sessions map[string]*session // by client id
}

// New connects to the broker that a component's metadata names, and from then on
// reconnects by itself. The logger may be nil.
func New(ctx context.Context, metadata map[string]string, logger *slog.Logger) (*Binder, error) {
	s, err := parseSettings(metadata)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	b := &Binder{
		settings: s, logger: cmp.Or(logger, slog.New(slog.DiscardHandler)),
		exactlyOnce: make(chan struct{}, maxExactlyOnce), sessions: make(map[string]*session),
	}
	// Dapr publishes as its consumerID, and a broker may admit no other name. At QoS 2,
	// though, a session remembers the packet ids of a lost connection, and would drop
	// the next one's messages as repeats.
	if s.clientID != "" && s.qos == 1 {
		b.publisher = b.enter(s.clientID)
	} else {
		b.publisher = newSession(b, "tribus"+rand.Text()[:17], true) // Every broker takes 23 letters and digits.
	}
	if _, err := b.publisher.link.TryOnce(ctx); err != nil {
		b.publisher.close()
		return nil, err
	}
	return b, nil
}

// enter returns the session of a group, which stays open until each user has left.
func (b *Binder) enter(group string) *session {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.sessions[group]
	if s == nil {
		s = newSession(b, group, b.settings.cleanSession)
		b.sessions[group] = s
	}
	s.users++
	return s
}

func (b *Binder) leave(s *session) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if s.users--; s.users == 0 {
		delete(b.sessions, s.clientID)
		s.close()
	}
}

// Capabilities implements [binder.Binder].
func (b *Binder) Capabilities() binder.Capabilities { return capabilities }

// BindProducer implements [binder.Binder].
func (b *Binder) BindProducer(ctx context.Context, config binder.ProducerConfig) (binder.Producer, error) {
	if err := cmp.Or(b.consumers.Usable(ctx), config.Check(capabilities), checkTopic(config.Destination)); err != nil {
		return nil, err
	}
	return &producer{binder: b, topic: config.Destination}, nil
}

// BindConsumer implements [binder.Binder].
func (b *Binder) BindConsumer(ctx context.Context, config binder.ConsumerConfig, handler binder.Handler) (binder.Consumer, error) {
	if err := cmp.Or(b.consumers.Usable(ctx), config.Check(capabilities), checkFilter(config.Destination)); err != nil {
		return nil, err
	}
	if !isPlainText(config.Group) {
		return nil, fmt.Errorf("%.100q cannot be an MQTT client id", config.Group)
	}
	c := newConsumer(b, config, handler)
	if err := c.session.subscribe(ctx, config.Destination); err != nil {
		c.leave(false)
		return nil, err
	}
	consumer, err := b.consumers.Start(c.run)
	if err != nil {
		c.leave(false)
	}
	return consumer, err
}

// Close implements [binder.Binder].
func (b *Binder) Close(ctx context.Context) error {
	defer b.publisher.close()
	return b.consumers.Close(ctx)
}
