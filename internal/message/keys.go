package message

import (
	"bytes"
	"iter"
)

// The headers by which a message can be looked up. They are RocketMQ's, and count on every door.
const (
	UniqueKey = "UNIQ_KEY"
	// Keys holds any number, separated by spaces.
	Keys = "KEYS"
)

// Keys yields the keys by which the message can be looked up.
func (m *Message) Keys() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for name, value := range m.Headers() {
			if string(name) != UniqueKey && string(name) != Keys {
				continue
			}
			for len(value) > 0 {
				var key []byte
				if key, value, _ = bytes.Cut(value, []byte{' '}); len(key) > 0 && !yield(key) {
					return
				}
			}
		}
	}
}
