package mesh

import (
	"encoding/binary"
	"errors"
	"math"

	"example.com/tribus/internal/router"
)

// A frame is 4 little-endian bytes that count the rest, a kind, and its fields. A
// number is a uvarint, and a text is a number and that many bytes.
//
//	profile   JSON
//	interest  members, congested, pattern, queue
//	delivery  plain, count, that many queues, route (empty if the subject), message
//	forward   lane, no responders, service, message
//	confirm   bytes of frames handled since the last
//	credit    lane, bytes
//	ping      a number, which pong returns
//	barrier   a number, which passed returns once all before it has been served
//	goodbye   nothing; the receiver closes the connection
//
// A message is three texts (subject, reply, header), the body and a CRLF.
type kind byte

const (
	profileFrame kind = iota + 1
	interestFrame
	deliveryFrame
	forwardFrame
	confirmFrame
	creditFrame
	pingFrame
	pongFrame
	barrierFrame
	passedFrame
	goodbyeFrame
)

const (
	lengthBytes  = 4
	trailerBytes = len("\r\n")
)

var errMalformed = errors.New("the other node sent a malformed frame")

func beginFrame(dst []byte, k kind) []byte { return append(dst, 0, 0, 0, 0, byte(k)) }

// endFrame sets the length of the frame at start, of which more bytes are to come.
func endFrame(dst []byte, start, more int) []byte {
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-lengthBytes+more))
	return dst
}

func appendText[T string | []byte](dst []byte, text T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

func appendFlag(dst []byte, set bool) []byte {
	if set {
		return append(dst, 1)
	}
	return append(dst, 0)
}

func numbersFrame(k kind, numbers ...uint64) []byte {
	frame := beginFrame(nil, k)
	for _, n := range numbers {
		frame = binary.AppendUvarint(frame, n)
	}
	return endFrame(frame, 0, 0)
}

func appendInterest(dst []byte, in router.Interest) []byte {
	start := len(dst)
	dst = binary.AppendUvarint(beginFrame(dst, interestFrame), uint64(in.Members))
	dst = appendText(appendText(appendFlag(dst, in.Congested), in.Pattern), in.Queue)
	return endFrame(dst, start, 0)
}

func appendDeliveryHead(dst []byte, to *router.Address, m *router.Message) []byte {
	start := len(dst)
	dst = binary.AppendUvarint(appendFlag(beginFrame(dst, deliveryFrame), to.Plain), uint64(len(to.Queues)))
	for _, queue := range to.Queues {
		dst = appendText(dst, queue)
	}
	if string(to.Route) == string(m.Subject) {
		dst = appendText(dst, "")
	} else {
		dst = appendText(dst, to.Route)
	}
	return endWithMessage(dst, start, m)
}

func appendForwardHead(dst []byte, f router.Forwarding, m *router.Message) []byte {
	start := len(dst)
	dst = binary.AppendUvarint(beginFrame(dst, forwardFrame), uint64(f.Lane))
	return endWithMessage(appendText(appendFlag(dst, f.NoResponders), f.Service), start, m)
}

func endWithMessage(dst []byte, start int, m *router.Message) []byte {
	dst = appendText(appendText(appendText(dst, m.Subject), m.Reply), m.Header)
	return endFrame(dst, start, len(m.Body)+trailerBytes)
}

// frameBytes returns the size of the frame that data begins with, or as much of
// that as is known.
func frameBytes(data []byte) int64 {
	if len(data) < lengthBytes {
		return lengthBytes
	}
	return lengthBytes + int64(binary.LittleEndian.Uint32(data))
}

// fields reads a frame in place. Past a fault it returns zeros.
type fields struct {
	rest []byte
	err  error
}

func openFrame(frame []byte) (kind, fields) {
	if len(frame) <= lengthBytes {
		return 0, fields{err: errMalformed}
	}
	return kind(frame[lengthBytes]), fields{rest: frame[lengthBytes+1:]}
}

func (f *fields) fail() { f.rest, f.err = nil, errMalformed }

func (f *fields) number(limit uint64) uint64 {
	n, size := binary.Uvarint(f.rest)
	if size <= 0 || n > limit {
		f.fail()
		return 0
	}
	f.rest = f.rest[size:]
	return n
}

func (f *fields) count() int   { return int(f.number(math.MaxInt32)) }
func (f *fields) lane() uint32 { return uint32(f.number(math.MaxUint32)) }
func (f *fields) flag() bool   { return f.number(1) == 1 }

func (f *fields) text() []byte {
	size := f.count()
	if size > len(f.rest) {
		f.fail()
		return nil
	}
	text := f.rest[:size:size]
	f.rest = f.rest[size:]
	return text
}

func (f *fields) interest() router.Interest {
	return router.Interest{Members: f.count(), Congested: f.flag(), Pattern: string(f.text()), Queue: string(f.text())}
}

func (f *fields) delivery(to *router.Address, m *router.Message) {
	to.Plain, to.Queues = f.flag(), to.Queues[:0]
	for n := f.count(); n > 0 && f.err == nil; n-- {
		to.Queues = append(to.Queues, f.text())
	}
	to.Route = f.text()
	if f.message(m); len(to.Route) == 0 {
		to.Route = m.Subject
	}
}

// forwarded is a forward frame.
type forwarded struct {
	lane         uint32
	noResponders bool
	service      []byte
	message      router.Message
}

func (f *fields) forward(into *forwarded) {
	into.lane, into.noResponders, into.service = f.lane(), f.flag(), f.text()
	f.message(&into.message)
}

func (f *fields) message(m *router.Message) {
	m.Subject, m.Reply, m.Header = f.text(), f.text(), f.text()
	end := len(f.rest) - trailerBytes
	if end < 0 {
		f.fail()
		end = 0
	}
	m.Body = f.rest[:end:end]
}
