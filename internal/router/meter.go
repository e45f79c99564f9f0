package router

import (
	"sync/atomic"
	"time"
)

// epoch lets a Meter keep a time in one word, from the monotonic clock alone.
var epoch = time.Now()

// Traffic is a number of messages, and the bytes of their headers and bodies.
type Traffic struct{ Messages, Bytes int64 }

// Count adds one message.
func (t *Traffic) Count(m *Message) {
	t.Messages++
	t.Bytes += int64(len(m.Header) + len(m.Body))
}

// Add adds more.
func (t *Traffic) Add(more Traffic) {
	t.Messages += more.Messages
	t.Bytes += more.Bytes
}

// Meter totals traffic for any goroutine to read. It is too costly to use for
// each message: count a batch in a Traffic, and record that.
type Meter struct{ messages, bytes, lastAt atomic.Int64 }

// Record adds t to the total, and notes the time.
func (m *Meter) Record(t Traffic) { m.record(t, time.Since(epoch)) }

func (m *Meter) record(t Traffic, at time.Duration) {
	m.messages.Add(t.Messages)
	m.bytes.Add(t.Bytes)
	m.lastAt.Store(int64(at))
}

// Read returns the total, and the time of the latest record if there is one.
func (m *Meter) Read() (total Traffic, last time.Time) {
	if at := m.lastAt.Load(); at != 0 {
		last = epoch.Add(time.Duration(at))
	}
	return Traffic{m.messages.Load(), m.bytes.Load()}, last
}
