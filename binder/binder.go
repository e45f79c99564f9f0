// Package binder is the seam between application-facing code and a message
// broker. Code that holds a [Binder] binds producers to destinations, and
// consumers to destinations and groups, without knowing which broker is behind
// it.
//
// Every binder keeps these promises, and package bindertest checks them:
//  1. Publish returns nil only once the broker has taken charge of the message.
//  2. Each group gets every message at least once, and its consumers share them.
//  3. A message is acknowledged only after its handler has returned nil.
//  4. A message whose handler fails comes back later, and holds up no other.
//  5. A message is not delivered again while its handler runs, however long.
//  6. A new group starts at the destination's first message. A group outlives
//     its consumers, and keeps its backlog for the next.
//  7. What the broker cannot do is an error when binding.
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
}

// A Consumer is one member of a group.
type Consumer interface {
	// Close takes no more messages, waits for running handlers, and settles
	// their messages. If ctx ends first it cancels the handlers' context, still
	// waits for them, and returns ctx's error. It may be called again, but not
	// from a handler.
	Close(ctx context.Context) error
}

// A Handler processes one message. Returning nil acknowledges it, and an error
// brings it back after the consumer's backoff. The delivery and its slices are
// valid only until the handler returns.
type Handler func(ctx context.Context, d *Delivery) error

// A Message is what is published.
type Message struct {
	// Key, if set, picks the partition: messages with equal keys share one.
	Key string
	// ContentType is the media type of Body, if known.
	ContentType string
	// Expires, if set, is when the message stops being worth handling. It needs
	// the [TTL] capability.
	Expires time.Time
	Headers []Header
	Body    []byte
}

// A Header is one name and value. Both are arbitrary text.
type Header struct{ Name, Value string }

// A Delivery is a message on its way to a handler.
type Delivery struct {
	Message
	// ID names the message in its destination. It is the same for every group
	// and every attempt.
	ID string
	// Time is when the broker stored the message.
	Time time.Time
	// Attempt counts deliveries to this group, from 1.
	Attempt int
}

// Expired reports whether the message has outlived its Expires. A binder with
// the [TTL] capability still hands such a message to the handler, which decides
// between dropping it and dead-lettering it.
func (m *Message) Expired(now time.Time) bool {
	return !m.Expires.IsZero() && now.After(m.Expires)
}
