// Package binder is the seam between application-facing code and a message
// broker. Code that holds a [Binder] binds producers to destinations, and
// consumers to destinations and groups, without knowing which broker is behind
// it.
//
// Every binder keeps these promises, and package bindertest checks them:
//  1. Publish returns nil only once the broker has taken charge of the message.
//  2. Each group gets every message at least once, and its consumers share them.
//  3. A message is acknowledged only after its handler has returned nil.
//  4. A message whose handler fails comes back later, and holds up no other,
//     except those of its key if the consumer asked for order.
//  5. A message is not delivered again while its handler runs, however long.
//  6. A new group starts at the destination's first message. A group outlives
//     its consumers, and keeps its backlog for the next.
//  7. What the broker cannot do is an error, never a silent downgrade.
//
// Only package memory, which stores nothing, keeps fewer, and it says which.
package binder

import (
	"context"
	"errors"
	"time"
)

// ErrClosed is returned by a closed binder, and by its producers.
var ErrClosed = errors.New("binder is closed")

// A Binder connects producers and consumers to one broker. It is safe for
// concurrent use. The context of a Bind call covers that call alone.
type Binder interface {
	// Capabilities reports what the broker can do beyond the package's promises.
	Capabilities() Capabilities

	// BindProducer returns a producer for one destination, which is made on
	// first use.
	BindProducer(ctx context.Context, config ProducerConfig) (Producer, error)

	// BindConsumer joins a group, which is made on first use, and calls handler
	// for each message that falls to this consumer until it is closed.
	BindConsumer(ctx context.Context, config ConsumerConfig, handler Handler) (Consumer, error)

	// Close closes every consumer, as [Consumer.Close] does, and then lets go of
	// the broker.
	Close(ctx context.Context) error
}

// A Producer publishes to one destination. It is safe for concurrent use. Its
// connections belong to the binder, so it needs no closing.
type Producer interface {
	// Publish returns once the broker has the message, and keeps no part of it.
	// After an error the message may or may not have been stored.
	Publish(ctx context.Context, m *Message) error

	// PublishAll publishes messages in the order given, in one round trip if the
	// binder has [Bulk]. It returns nil if the broker has them all, and otherwise
	// what Publish would have returned for each.
	PublishAll(ctx context.Context, messages []Message) []error
}

// A Consumer is one member of a group.
type Consumer interface {
	// Close takes no more messages, waits for running handlers, and settles
	// their messages. If ctx ends first it cancels the handlers' context, still
	// waits for them, and returns ctx's error. It may be called again, but not
	// from a handler.
	Close(ctx context.Context) error
}

// A Message is what is published.
type Message struct {
	// Key, if set, picks the partition: messages with equal keys share one.
	Key string
	// ContentType is the media type of Body, if known.
	ContentType string
	// Expires, if set, is when the message stops being worth handling. It needs
	// the [TTL] capability.
	Expires time.Time
	// NotBefore, if in the future, holds the message back until then, when it
	// takes its place in the order. It needs the [Delay] capability, and is zero
	// in a delivery.
	NotBefore time.Time
	// Moved marks the copy of a delivered message, such as a dead letter. A broker
	// that drops repeats must not take it for one, as the original is about to be
	// acknowledged. It is false in a delivery.
	Moved   bool
	Headers []Header
	Body    []byte
}

// A Header is one name and value. Both are arbitrary text.
type Header struct{ Name, Value string }

// A Delivery is a message on its way to a handler.
type Delivery struct {
	Message
	// Destination is where the message was published. It differs from the
	// consumer's only if that has a wildcard.
	Destination string
	// ID names the message in its destination. It is the same for every group
	// and every attempt.
	ID string
	// Time is when the broker stored the message.
	Time time.Time
	// Attempt counts deliveries to this group, from 1, across restarts.
	Attempt int
}

// Expired reports whether the message has outlived its Expires. A binder with
// the [TTL] capability still hands such a message to the handler, which decides
// between dropping it and dead-lettering it.
func (m *Message) Expired(now time.Time) bool {
	return !m.Expires.IsZero() && now.After(m.Expires)
}

// Check reports why a binder with the given capabilities must refuse m.
func (m *Message) Check(have Capabilities) error {
	var needs Capabilities
	if !m.Expires.IsZero() {
		needs |= TTL
	}
	if !m.NotBefore.IsZero() {
		needs |= Delay
	}
	return have.Require(needs)
}
