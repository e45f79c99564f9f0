package stream

import (
	"context"
	"time"

	"example.com/tribus/binder"
)

// tagHeader is RocketMQ's property, so that its clients see and filter by the same tags.
const tagHeader = "TAGS"

// A Feature is a kind of [Header] that not every broker can obey. A producer lists those
// that it uses, so that a broker without one is refused at start-up. Using one that is
// not listed fails on every broker, and so in any test.
type Feature binder.Capabilities

// The features that [NewProducer] takes.
const (
	// Ordered allows [Key].
	Ordered = Feature(binder.Order)
	// Delayed allows [Delay] and [At].
	Delayed = Feature(binder.Delay)
	// Tagged allows [Tag] and [Set].
	Tagged = Feature(binder.Headers)

	transactional = Feature(binder.Transactions)
)

var howToDeclare = map[Feature]string{
	Ordered:       "Key needs stream.Ordered in its NewProducer",
	Delayed:       "Delay and At need stream.Delayed in its NewProducer",
	Tagged:        "Tag and Set need stream.Tagged in its NewProducer",
	transactional: "Transaction needs its WithCheckBack",
}

// A Header says how one message is sent. The zero value says nothing.
type Header struct {
	needs Feature
	apply func(*outgoing)
}

type outgoing struct {
	binder.Message
	local func(context.Context) error
}

// Key keeps the message in order with the others of that key, for consumers that are ordered.
func Key(key string) Header { return Header{Ordered, func(m *outgoing) { m.Key = key }} }

// Delay has the broker hold the message for that long after it is sent.
func Delay(d time.Duration) Header {
	return Header{Delayed, func(m *outgoing) { m.NotBefore = time.Now().Add(d) }}
}

// At has the broker hold the message until then.
func At(t time.Time) Header { return Header{Delayed, func(m *outgoing) { m.NotBefore = t }} }

// Tag gives the message its one tag, by which consumers filter.
func Tag(tag string) Header { return Set(tagHeader, tag) }

// Set gives the message a header of the application's own.
func Set(name, value string) Header {
	return Header{Tagged, func(m *outgoing) { setHeader(&m.Message, name, value) }}
}

// Transaction sends the message if and only if local commits. The broker stores the
// message out of sight, local runs, and the message is released if it returns nil.
//
// Send returns the error of local. An error does not prove a rollback, as when the
// database's answer to a commit is lost, so the producer's check-back then decides. It
// does after a crash too.
func Transaction(local func(ctx context.Context) error) Header {
	return Header{transactional, func(m *outgoing) { m.local = local }}
}

func setHeader(m *binder.Message, name, value string) {
	for i := range m.Headers {
		if m.Headers[i].Name == name {
			m.Headers[i].Value = value
			return
		}
	}
	m.Headers = append(m.Headers, binder.Header{Name: name, Value: value})
}
