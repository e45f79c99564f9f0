package broker

import (
	"sync/atomic"
	"time"
)

type spaceLevel int32

const (
	spaceAmple spaceLevel = iota
	// spaceLow refuses appends to topics that a group keeps from shrinking.
	spaceLow
	// spaceExhausted refuses every append. What is left is for acks, deletions and the checkpoints
	// that free space.
	spaceExhausted
)

// spaceStaleAfter is short enough that no disk fills the reserve between two measurements.
const spaceStaleAfter = 20 * time.Millisecond

// spaceMonitor decides, before anything is journaled, whether there is room for more messages.
type spaceMonitor struct {
	broker *Broker
	// reserveBytes covers applying the whole journal, a checkpoint and a compaction.
	reserveBytes int64
	started      time.Time
	measuredAt   atomic.Int64
	current      atomic.Int32
}

func (m *spaceMonitor) init(b *Broker) {
	o := b.options
	m.broker, m.started = b, time.Now().Add(-spaceStaleAfter)
	m.reserveBytes = o.maxJournalBytes() + o.CheckpointBytes + 2*o.SegmentBytes + 2*o.JournalFileBytes
}

func (m *spaceMonitor) level() spaceLevel {
	last, elapsed := m.measuredAt.Load(), int64(time.Since(m.started))
	if elapsed-last >= int64(spaceStaleAfter) && m.measuredAt.CompareAndSwap(last, elapsed) {
		m.measure()
	}
	return spaceLevel(m.current.Load())
}

func (m *spaceMonitor) measure() {
	b := m.broker
	free, err := b.FreeBytes()
	if err != nil {
		return // The last answer stands. If space has run out, writing pauses and loses nothing.
	}
	level := spaceAmple
	switch {
	case free < m.reserveBytes:
		level = spaceExhausted
		// Files of deleted messages are unlinked only after a checkpoint.
		b.checkpoints.soon()
	case free < 4*m.reserveBytes:
		level = spaceLow
	}
	switch was := spaceLevel(m.current.Swap(int32(level))); {
	case level == spaceExhausted && was != level:
		b.logger.Error("the disk is full; refusing publishes until there is room", "free_bytes", free, "needed_bytes", m.reserveBytes)
	case was == spaceExhausted && was != level:
		b.logger.Info("the disk has room again; taking publishes", "free_bytes", free)
	}
}

// admit returns why there is no room for a message in a topic, or nil.
func (b *Batch) admit(t *Topic) error {
	if !b.spaceMeasured {
		b.space, b.spaceMeasured = b.broker.space.level(), true
	}
	// A door's tables do not grow, and consumers may need to change them in order to free space.
	if config := t.Config(); b.space == spaceAmple || config.Origin == Internal && config.MaxPerSubject == 1 {
		return nil
	}
	if h := t.heldBack.Load(); h != nil {
		return &HeldBackError{Topic: t.Name(), Group: h.group}
	}
	if b.space == spaceExhausted {
		return ErrDiskFull
	}
	return nil
}

// FreeBytes returns how much more the data directory's disk can take.
func (b *Broker) FreeBytes() (int64, error) { return b.options.FS.FreeBytes(b.options.Dir) }
