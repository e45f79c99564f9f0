package model

import (
	"example.com/tribus/internal/broker"
)

// View visits the message in a queue that a handle names, or returns broker.ErrNoMessage.
func (m *Model) View(h broker.Handle, visit func(*broker.Topic, *broker.Record)) error {
	return m.Confirm(func() error {
		place, found := m.Broker.Resolve(h)
		if !found || place.Held || !isVisible(place.Topic) {
			return broker.ErrNoMessage
		}
		return place.Topic.Get(place.Seq, func(r *broker.Record) { visit(place.Topic, r) })
	})
}

// ViewHeld is View for a message that is still held.
func (m *Model) ViewHeld(h broker.Handle, visit func(*broker.Topic, *broker.Held)) error {
	return m.Confirm(func() error {
		place, found := m.Broker.Resolve(h)
		if !found || !place.Held || !isVisible(place.Topic) {
			return broker.ErrNoMessage
		}
		return place.Topic.GetHeld(place.Seq, func(held *broker.Held) { visit(place.Topic, held) })
	})
}
