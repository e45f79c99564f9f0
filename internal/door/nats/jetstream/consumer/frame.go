package consumer

import (
	"strconv"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/header"
	"example.com/tribus/internal/message"
	"example.com/tribus/internal/router"
)

// maxKeptHeaderBytes keeps one large header from staying with an idle consumer.
const maxKeptHeaderBytes = 4 << 10

// frame turns deliveries into messages, in buffers that it reuses.
type frame struct {
	ackPrefix string
	message   router.Message

	subject, reply, header, spareHeader []byte
	// Messages that were stored together share a time, so its digits are kept.
	time     int64
	timeText []byte
}

// build returns a delivery's message, which is valid until the next call.
func (f *frame) build(d *broker.Delivery, headersOnly bool) *router.Message {
	m := &f.message
	m.Subject, m.Reply, m.Header, m.Body = d.Subject, f.ackSubject(d), d.Header, d.Body
	if d.Dialect != message.NATS {
		f.subject = api.AppendSubject(f.subject[:0], &d.Message)
		f.header = d.AppendNATSHeader(f.header[:0])
		m.Subject, m.Header = f.subject, f.header
		m.Body, _ = d.PlainBody() // What cannot be inflated is delivered as it is.
	}
	if headersOnly {
		var digits [20]byte
		f.addHeader(header.MsgSize, strconv.AppendInt(digits[:0], int64(len(m.Body)), 10))
		m.Body = nil
	}
	return m
}

// ackSubject returns "<prefix><attempt>.<stream seq>.<consumer seq>.<time>.<remaining>".
func (f *frame) ackSubject(d *broker.Delivery) []byte {
	if len(f.reply) == 0 {
		f.reply = []byte(f.ackPrefix)
	}
	if d.Time != f.time || f.timeText == nil {
		f.time, f.timeText = d.Time, append(strconv.AppendInt(f.timeText[:0], d.Time, 10), '.')
	}
	reply := append(strconv.AppendInt(f.reply[:len(f.ackPrefix)], int64(d.Attempt), 10), '.')
	reply = append(strconv.AppendUint(reply, uint64(d.Seq), 10), '.')
	reply = append(strconv.AppendUint(reply, d.Number, 10), '.')
	f.reply = strconv.AppendUint(append(reply, f.timeText...), d.Remaining, 10)
	return f.reply
}

// addHeader adds a line to the header of the message that was last built.
func (f *frame) addHeader(name string, value []byte) {
	f.message.Header = header.From(f.spareHeader, &message.Message{Header: f.message.Header}).AddBytes(name, value).End()
	f.header, f.spareHeader = f.message.Header, f.header
}

// release lets go of the broker's memory.
func (f *frame) release() {
	f.message = router.Message{}
	if cap(f.header)+cap(f.spareHeader) > maxKeptHeaderBytes {
		f.header, f.spareHeader = nil, nil
	}
}

// sizeOf is what a message counts for against a pull's max_bytes, a rate limit and flow control.
func sizeOf(m *router.Message) int {
	return len(m.Subject) + len(m.Reply) + len(m.Header) + len(m.Body)
}
