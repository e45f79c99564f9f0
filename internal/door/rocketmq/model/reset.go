package model

import (
	"errors"
	"maps"
	"strings"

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
	if err := m.markResets(t, group, to); err != nil {
		return err
	}
	batch := m.Broker.NewBatch()
	for q, offset := range to {
		if t.HasQueue(q) {
			batch.CommitOffset(t.Stored, GroupName(group), q, broker.Offset(offset))
		}
	}
	if err := batch.Commit(); err != nil {
		return errors.Join(err, m.editResets(t, group, func(marks map[broker.Queue]int64) {
			maps.DeleteFunc(marks, func(q broker.Queue, _ int64) bool { _, marked := to[q]; return marked })
		}))
	}
	return nil
}

// A reset is the offsets of one group and topic that no pulling member has heard of yet.
type reset struct {
	// Created ties it to one topic of that name.
	Created int64
	Offsets map[broker.Queue]int64
}

// OnReset sets the one function that is told of each topic in which offsets were reset.
func (m *Model) OnReset(listener func(topic string)) { m.onReset.Store(&listener) }

func (m *Model) announceReset(key string) {
	if listener := m.onReset.Load(); listener != nil {
		_, topic, _ := strings.Cut(key, " ")
		(*listener)(topic)
	}
}

// markResets first clears away the marks of topics that have gone.
func (m *Model) markResets(t *Topic, group string, to map[broker.Queue]int64) error {
	for _, key := range m.resets.Keys() {
		if _, topic, _ := strings.Cut(key, " "); m.Broker.Topic(topic) == nil {
			if err := m.resets.Delete(key); err != nil {
				return err
			}
		}
	}
	return m.editResets(t, group, func(marks map[broker.Queue]int64) { maps.Copy(marks, to) })
}

func (m *Model) editResets(t *Topic, group string, edit func(map[broker.Queue]int64)) error {
	return m.resets.Change(pairKey(t.Name, group), func(old reset, _ bool) (*reset, error) {
		r := &reset{t.Stored.Created(), map[broker.Queue]int64{}}
		if old.Created == r.Created {
			maps.Copy(r.Offsets, old.Offsets)
		}
		if edit(r.Offsets); len(r.Offsets) == 0 {
			return nil, nil
		}
		return r, nil
	})
}

// HasReset reports whether a queue's reset has yet to reach the group. What it commits meanwhile is stale.
func (m *Model) HasReset(t *Topic, group string, q broker.Queue) bool {
	if !m.resets.filled.Load() || t.Stored == nil {
		return false
	}
	r, _ := m.resets.Get(pairKey(t.Name, group))
	_, found := r.Offsets[q]
	return found && r.Created == t.Stored.Created()
}

// TakeReset returns the offset to which a queue was reset, once in the whole cluster.
func (m *Model) TakeReset(t *Topic, group string, q broker.Queue) (offset int64, found bool, err error) {
	if !m.HasReset(t, group, q) {
		return 0, false, nil
	}
	err = m.editResets(t, group, func(marks map[broker.Queue]int64) {
		offset, found = marks[q]
		delete(marks, q)
	})
	if errors.Is(err, broker.ErrOutcomeUnknown) {
		err = nil // The mark may be gone, and to be told twice is better than never.
	}
	return offset, found, err
}
