package embedded

import (
	"strconv"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/fields"
	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/message"
)

// maxKeptBytes keeps a rare large message from pinning a slot's buffer.
const maxKeptBytes = 64 << 10

// A lease names a message that a consumer holds.
type lease struct {
	group *broker.Group
	seq   broker.Seq
}

// A slot is a goroutine that runs the handler on one message at a time. It
// belongs to that goroutine from a send on start until it appears on the
// consumer's finished channel, and otherwise to the consumer's loop.
type slot struct {
	start chan struct{}

	lease    lease
	attempt  int
	storedAt int64
	stored   message.Message // a copy, in buf
	buf      []byte

	delivery binder.Delivery
	err      error
}

// load copies a message that is valid only during Take.
func (s *slot) load(l lease, d *broker.Delivery) {
	s.lease, s.attempt, s.storedAt = l, d.Attempt, d.Time
	s.buf = append(append(s.buf[:0], d.Header...), d.Body...)
	s.stored = message.Message{Dialect: d.Dialect, Header: s.buf[:len(d.Header)], Body: s.buf[len(d.Header):]}
}

func (s *slot) work(c *consumer) {
	for range s.start {
		s.delivery = binder.Delivery{Destination: c.sources.destination.name, ID: s.id(), Time: time.Unix(0, s.storedAt), Attempt: s.attempt}
		readHeaders(&s.delivery.Message, &s.stored)
		var err error
		if s.delivery.Body, err = s.stored.PlainBody(); err != nil {
			c.logger.Warn("delivering a message as it is stored", "id", s.delivery.ID, "error", err)
		}
		s.err = c.handler(c.handling, &s.delivery)

		s.delivery, s.stored = binder.Delivery{}, message.Message{}
		if cap(s.buf) > maxKeptBytes {
			s.buf = nil
		}
		c.finished <- s
	}
}

func readHeaders(m *binder.Message, stored *message.Message) {
	for name, value := range stored.Headers() {
		fields.Add(m, name, value)
	}
}

// id includes the topic's time of birth, since a topic that is deleted and made
// again uses the same sequences.
func (s *slot) id() string {
	id := strconv.AppendInt(make([]byte, 0, 40), s.lease.group.Topic().Created(), 36)
	return string(strconv.AppendUint(append(id, '-'), uint64(s.lease.seq), 10))
}
