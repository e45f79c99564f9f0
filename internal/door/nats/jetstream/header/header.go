// Package header names JetStream's message headers, and builds header blocks from stored ones.
package header

import (
	"bytes"
	"strconv"
	"time"

	"example.com/tribus/internal/message"
)

// Headers that a publisher sets.
const (
	MsgID                 = "Nats-Msg-Id"
	ExpectedStream        = "Nats-Expected-Stream"
	ExpectedLastSeq       = "Nats-Expected-Last-Sequence"
	ExpectedLastID        = "Nats-Expected-Last-Msg-Id"
	ExpectedSubjectSeq    = "Nats-Expected-Last-Subject-Sequence"
	ExpectedSubject       = "Nats-Expected-Last-Subject-Sequence-Subject"
	Rollup                = "Nats-Rollup"
	TTL                   = "Nats-TTL"
	Increment             = "Nats-Incr"
	BatchID               = "Nats-Batch-Id"
	BatchSeq              = "Nats-Batch-Sequence"
	BatchCommit           = "Nats-Batch-Commit"
	Schedule              = "Nats-Schedule"
	ScheduleTarget        = "Nats-Schedule-Target"
	ScheduleSource        = "Nats-Schedule-Source"
	ScheduleTTL           = "Nats-Schedule-TTL"
	ScheduleRollup        = "Nats-Schedule-Rollup"
	ScheduleTimeZone      = "Nats-Schedule-Time-Zone"
	Delay                 = "Tribus-Delay"
	DeliverAt             = "Tribus-Deliver-At"
	AnyExpected, AnyBatch = "Nats-Expected-", "Nats-Batch-"
)

// Headers that the server adds.
const (
	Stream         = "Nats-Stream"
	Subject        = "Nats-Subject"
	Sequence       = "Nats-Sequence"
	TimeStamp      = "Nats-Time-Stamp"
	LastSequence   = "Nats-Last-Sequence"
	UpToSequence   = "Nats-UpTo-Sequence"
	NumPending     = "Nats-Num-Pending"
	MsgSize        = "Nats-Msg-Size"
	StreamSource   = "Nats-Stream-Source"
	MarkerReason   = "Nats-Marker-Reason"
	Scheduler      = "Nats-Scheduler"
	ScheduleNext   = "Nats-Schedule-Next"
	CounterSources = "Nats-Counter-Sources"
)

const versionLine = "NATS/1.0\r\n"

// Block is a header block that lacks its closing blank line.
type Block []byte

// New starts an empty block in buffer, which may be nil.
func New(buffer []byte) Block { return append(buffer[:0], versionLine...) }

// From starts a block with a message's headers, less those whose line begins with any of the
// prefixes. A prefix that is to match one name exactly ends with a colon.
func From(buffer []byte, m *message.Message, without ...string) Block {
	b, lines := New(buffer), m.Header
	if m.Dialect != message.NATS {
		lines = m.AppendNATSHeader(nil)
	}
	_, lines, _ = bytes.Cut(lines, []byte{'\n'})
next:
	for line := range bytes.Lines(lines) {
		for _, prefix := range without {
			if bytes.HasPrefix(line, []byte(prefix)) {
				continue next
			}
		}
		if line = bytes.TrimRight(line, "\r\n"); len(line) > 0 {
			b = append(append(b, line...), "\r\n"...)
		}
	}
	return b
}

// Add adds a header.
func (b Block) Add(name, value string) Block { return b.AddBytes(name, []byte(value)) }

// AddBytes adds a header.
func (b Block) AddBytes(name string, value []byte) Block {
	return message.AppendNATSLine(b, []byte(name), value)
}

// AddNumber adds a header whose value is a number.
func (b Block) AddNumber(name string, value uint64) Block {
	var digits [20]byte
	return b.AddBytes(name, strconv.AppendUint(digits[:0], value, 10))
}

// AddPlace adds where and when a message was stored.
func (b Block) AddPlace(stream string, subject []byte, seq uint64, unixNanos int64) Block {
	var text [len(time.RFC3339Nano)]byte
	stamp := time.Unix(0, unixNanos).UTC().AppendFormat(text[:0], time.RFC3339Nano)
	return b.Add(Stream, stream).AddBytes(Subject, subject).AddNumber(Sequence, seq).AddBytes(TimeStamp, stamp)
}

// End returns the whole block, or nothing if it has no header.
func (b Block) End() []byte {
	if len(b) == len(versionLine) {
		return b[:0]
	}
	return append(b, "\r\n"...)
}

// HasStatus reports whether a whole block opens with a status, as the server's own messages do. Clients
// take whatever follows the version for one.
func HasStatus(block []byte) bool {
	rest, versioned := bytes.CutPrefix(block, []byte("NATS/1.0"))
	return versioned && !bytes.HasPrefix(rest, []byte("\r\n"))
}
