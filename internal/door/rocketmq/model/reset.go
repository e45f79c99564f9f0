package model

import (
	"maps"
	"sync"
	"sync/atomic"

	"example.com/tribus/internal/broker"
)

// Reset moves a group to an offset in each of some read queues of a topic. Members that pull learn of
// it through TakeReset, and for those that pop, whatever was in flight is void.
func (m *Model) Reset(t *Topic, group string, to map[broker.Queue]int64) error {
	if t.Stored == nil {
		return nil
	}
	if g := t.leases(group); g != nil {
		offsets, err := t.progress(group, t.poppedQueues())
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
		if err != nil || !hasOffset(t.committed(group, len(offsets))) {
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
		m.resets.unmark(t.Stored, group, func(q broker.Queue) bool { _, marked := to[q]; return marked })
		return err
	}
	if wake := m.resets.listener.Load(); wake != nil {
		(*wake)(t.Name)
	}
	return nil
}

// OnReset sets the one function that is told of each topic in which offsets were reset.
func (m *Model) OnReset(listener func(topic string)) { m.resets.listener.Store(&listener) }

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

func (rs *resets) unmark(t *broker.Topic, group string, covers func(broker.Queue) bool) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	maps.DeleteFunc(rs.pending, func(key resetKey, _ int64) bool { return key.topic == t && key.group == group && covers(key.queue) })
	rs.count.Store(int64(len(rs.pending)))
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
