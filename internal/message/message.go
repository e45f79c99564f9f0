// Package message is the one shape of a message under every door.
//
// A message is stored as its publisher sent it, with its headers in that door's own encoding, and
// is converted only for a reader that came through another door.
package message

import "iter"

// Dialect says how a message's Header is encoded. The values are stored.
type Dialect uint8

const (
	// NATS is a NATS header block, from its version line to its blank line, or nothing.
	NATS Dialect = iota
	// RocketMQ is what AppendRocketMQHeader writes.
	RocketMQ
	// Pairs is any number of what AppendPair writes.
	Pairs
)

// ContentType names the header that holds the media type of the body.
const ContentType = "Content-Type"

// Message borrows its slices: whoever hands one over says how long they stay valid.
type Message struct {
	Subject []byte
	Header  []byte
	Body    []byte
	Dialect Dialect
}

// Headers yields each header's name and value in order, as slices of m.Header. It passes over
// whatever is malformed.
func (m *Message) Headers() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		switch m.Dialect {
		case NATS:
			eachNATSHeader(m.Header, yield)
		case RocketMQ:
			eachProperty(m.properties(), yield)
		case Pairs:
			eachPair(m.Header, yield)
		}
	}
}

// Get returns the value of the first header with exactly this name.
func (m *Message) Get(name string) (value []byte, found bool) {
	for n, v := range m.Headers() {
		if string(n) == name {
			return v, true
		}
	}
	return nil, false
}

// WithHeadersFirst returns the message with some headers, in the Pairs dialect, before its own. It
// leaves out those of its own that would take the header past maxBytes.
func (m *Message) WithHeadersFirst(pairs []byte, maxBytes int) Message {
	added := Message{Subject: m.Subject, Header: pairs, Body: m.Body, Dialect: Pairs}
	if m.Dialect == RocketMQ {
		// The attributes must stay, since they say how the body is compressed.
		header := added.AppendRocketMQProperties(AppendRocketMQHeader(nil, m.RocketMQAttributes(), nil))
		added.Dialect, added.Header = RocketMQ, m.AppendRocketMQProperties(header)
		added.Header = added.Header[:min(len(added.Header), maxBytes)]
		return added
	}
	for name, value := range m.Headers() {
		if longer := AppendPair(added.Header, string(name), string(value)); len(longer) <= maxBytes {
			added.Header = longer
		}
	}
	return added
}

// Size is what a message counts for against a topic's byte limit. It is JetStream's measure, since
// that is the only door whose clients can see one.
func (m *Message) Size() uint64 {
	const perMessage, perHeader = 30, 4
	size := perMessage + len(m.Subject) + len(m.Body)
	if len(m.Header) > 0 {
		size += perHeader + len(m.Header)
	}
	return uint64(size)
}

// MemorySize is Size for a topic that is kept in memory, which JetStream measures differently.
func (m *Message) MemorySize() uint64 {
	const perMessage = 16
	return uint64(perMessage + len(m.Subject) + len(m.Header) + len(m.Body))
}

// AppendEscaped appends text, with each byte that a wire cannot carry spelled as %XX.
func AppendEscaped(dst, text []byte, unfit func(byte) bool) []byte {
	const hex = "0123456789ABCDEF"
	for _, c := range text {
		if unfit(c) {
			dst = append(dst, '%', hex[c>>4], hex[c&0xF])
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}
