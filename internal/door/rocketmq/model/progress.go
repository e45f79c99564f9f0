package model

import (
	"maps"
	"sync"
	"sync/atomic"

	"example.com/tribus/internal/broker"
)

// NoOffset stands for a queue in which a group has no place.
const NoOffset = -1

// Progress returns the next offset that a group will consume from each of a topic's read queues,
// whether it pulls or pops. It may wait for the disk.
func (t *Topic) Progress(group string) ([]int64, error) {
	offsets := t.committed(group)
	if g := t.leases(group); g != nil {
		popped, err := g.Offsets(len(offsets))
		if err != nil {
			return nil, err
		}
		for q := range offsets {
			offsets[q] = max(offsets[q], int64(popped[q]))
		}
	}
	return offsets, nil
}

func (t *Topic) committed(group string) []int64 {
	offsets := make([]int64, t.ReadQueues)
	for q := range offsets {
		offsets[q] = NoOffset
		if t.Stored == nil {
			continue
		}
		if offset, found := t.Stored.CommittedOffset(GroupName(group), broker.Queue(q)); found {
			offsets[q] = int64(offset)
		}
	}
	return offsets
}

// HasQueue is false for a queue that exists only in routes. It reads as empty, and keeps no offsets.
func (t *Topic) HasQueue(q broker.Queue) bool {
	if t.Stored == nil || int(q) < t.WriteQueues {
		return t.Stored != nil
	}
	_, end := t.Stored.QueueRange(q)
	return end > 0
}

// leases returns nil unless the group has popped from the topic.
func (t *Topic) leases(group string) *broker.Group {
	if t.Stored == nil {
		return nil
	}
	return t.Stored.Group(GroupName(group))
}

func (t *Topic) startAt(offsets []int64) (broker.Start, error) {
	from := make([]broker.Offset, len(offsets))
	for q, offset := range offsets {
		from[q] = broker.Offset(max(offset, 0))
	}
	return t.Stored.StartAt(from)
}

// Reset moves a group to an offset in each of some read queues of a topic. Members that pull learn of
// it through TakeReset, and for those that pop, whatever was in flight is void.
func (m *Model) Reset(t *Topic, group string, to map[broker.Queue]int64) error {
	if t.Stored == nil {
		return nil
	}
	if g := t.leases(group); g != nil {
		offsets, err := t.Progress(group)
		if err != nil {
			return err
		}
		for q := range offsets {
			if offset, moved := to[broker.Queue(q)]; moved {
				offsets[q] = offset
			}
		}
		start, err := t.startAt(offsets)
		if err == nil {
			err = g.Reset(start)
		}
		if err != nil || !hasOffset(t.committed(group)) {
			return err
		}
	}
	// The marks go first, so that no member's commit can follow the new offsets.
	m.resets.mark(t.Stored, group, to)
	batch := m.Broker.NewBatch()
	for q, offset := range to {
		if t.HasQueue(q) {
			batch.CommitOffset(t.Stored, GroupName(group), q, broker.Offset(offset))
		}
	}
	if err := batch.Commit(); err != nil {
		m.resets.unmark(t.Stored, group, to)
		return err
	}
	if wake := m.resets.listener.Load(); wake != nil {
		(*wake)(t.Name)
	}
	return nil
}

// OnReset sets the one function that is told of each topic in which offsets were reset.
func (m *Model) OnReset(listener func(topic string)) { m.resets.listener.Store(&listener) }

func hasOffset(offsets []int64) bool {
	for _, offset := range offsets {
		if offset != NoOffset {
			return true
		}
	}
	return false
}

// resets are those that no pulling member has heard of yet.
type resets struct {
	count    atomic.Int64 // spares nearly every pull the mutex
	listener atomic.Pointer[func(topic string)]
	mu       sync.Mutex
	pending  map[resetKey]int64
}

type resetKey struct {
	topic *broker.Topic
	group string
	queue broker.Queue
}

func (rs *resets) mark(t *broker.Topic, group string, to map[broker.Queue]int64) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.pending == nil {
		rs.pending = map[resetKey]int64{}
	}
	maps.DeleteFunc(rs.pending, func(key resetKey, _ int64) bool { return key.topic.Deleted() })
	for q, offset := range to {
		rs.pending[resetKey{t, group, q}] = offset
	}
	rs.count.Store(int64(len(rs.pending)))
}

func (rs *resets) unmark(t *broker.Topic, group string, to map[broker.Queue]int64) {
	for q := range to {
		rs.look(resetKey{t, group, q}, true)
	}
}

func (rs *resets) look(key resetKey, take bool) (int64, bool) {
	if rs.count.Load() == 0 {
		return 0, false
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	offset, found := rs.pending[key]
	if found && take {
		delete(rs.pending, key)
		rs.count.Add(-1)
	}
	return offset, found
}

// HasReset reports whether a queue's reset has yet to reach the group. What it commits meanwhile is stale.
func (m *Model) HasReset(t *Topic, group string, q broker.Queue) bool {
	_, found := m.resets.look(resetKey{t.Stored, group, q}, false)
	return found
}

// TakeReset returns the offset to which a queue was reset, once.
func (m *Model) TakeReset(t *Topic, group string, q broker.Queue) (int64, bool) {
	return m.resets.look(resetKey{t.Stored, group, q}, true)
}
