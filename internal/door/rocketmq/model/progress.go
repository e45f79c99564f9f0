package model

import "example.com/tribus/internal/broker"

// NoOffset stands for a queue in which a group has no place.
const NoOffset = -1

// Progress returns the next offset that a group will consume from each of a topic's read queues,
// whether it pulls or pops. It may wait for the disk.
func (t *Topic) Progress(group string) ([]int64, error) { return t.progress(group, t.ReadQueues) }

// ProgressIn is Progress for one queue.
func (t *Topic) ProgressIn(group string, q broker.Queue) (int64, error) {
	if t.leases(group) == nil {
		return t.Committed(group, q), nil
	}
	offsets, err := t.progress(group, int(q)+1)
	if err != nil {
		return NoOffset, err
	}
	return offsets[q], nil
}

func (t *Topic) progress(group string, queues int) ([]int64, error) {
	offsets := t.committed(group, queues)
	if g := t.leases(group); g != nil {
		popped, err := g.Offsets(queues)
		if err != nil {
			return nil, err
		}
		for q := range offsets {
			offsets[q] = max(offsets[q], int64(popped[q]))
		}
	}
	return offsets, nil
}

// Committed returns the offset that a group's pulling members last stored for a queue, or NoOffset.
func (t *Topic) Committed(group string, q broker.Queue) int64 {
	if t.Stored != nil {
		if offset, found := t.Stored.CommittedOffset(GroupName(group), q); found {
			return int64(offset)
		}
	}
	return NoOffset
}

func (t *Topic) committed(group string, queues int) []int64 {
	offsets := make([]int64, queues)
	for q := range offsets {
		offsets[q] = t.Committed(group, broker.Queue(q))
	}
	return offsets
}

// addPlace starts a group at the first message of a queue in which it has no offset.
func (t *Topic) addPlace(batch *broker.Batch, group string, q broker.Queue) {
	if t.HasQueue(q) && t.Committed(group, q) == NoOffset {
		first, _ := t.Stored.QueueRange(q)
		batch.CommitOffset(t.Stored, GroupName(group), q, first)
	}
}

// placeGroupsFrom gives each pulling group a place in the queues from one on. Without one, a group that
// is away would take such a queue for one that it has yet to begin, and might start at its end.
func (m *Model) placeGroupsFrom(t *Topic, from int) error {
	for _, group := range t.Stored.OffsetGroups(Door) {
		batch := m.Broker.NewBatch()
		for q := from; q < max(t.ReadQueues, t.WriteQueues); q++ {
			t.addPlace(batch, group, broker.Queue(q))
		}
		if batch.Len() > 0 {
			if err := batch.Commit(); err != nil {
				return err
			}
		}
	}
	return nil
}

// deleteOffsets also withdraws any reset, which would otherwise move the group when it next pulls.
func (m *Model) deleteOffsets(t *Topic, group string) error {
	batch := m.Broker.NewBatch()
	batch.DeleteOffsets(t.Stored, GroupName(group))
	if err := batch.Commit(); err != nil {
		return err
	}
	return m.resets.Delete(pairKey(t.Name, group))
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

func hasOffset(offsets []int64) bool {
	for _, offset := range offsets {
		if offset != NoOffset {
			return true
		}
	}
	return false
}
