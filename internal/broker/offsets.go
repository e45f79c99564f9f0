package broker

import (
	"slices"

	"example.com/tribus/internal/store/varint"
)

// groupOffsets is all the state of a group with offsets: a number for each queue, which its members
// set as they please.
type groupOffsets struct {
	// next holds each queue's committed offset plus one, so that zero means none.
	next    []Offset
	changed bool
}

func (g *groupOffsets) committed(q Queue) (Offset, bool) {
	if g == nil || int(q) >= len(g.next) || g.next[q] == 0 {
		return 0, false
	}
	return g.next[q] - 1, true
}

// firstWanted returns the oldest offset that the group has yet to consume. If it has no place in a queue,
// it wants all of it, unless the topic has given that queue up: the group may never be led there.
func (g *groupOffsets) firstWanted(t *Topic, q Queue) Offset {
	offset, found := g.committed(q)
	if !found && int(q) >= t.Config().Queues {
		return never
	}
	return offset
}

func appendGroupName(dst []byte, name GroupName) []byte {
	return varint.AppendBytes(varint.AppendBytes(dst, name.Door), name.Name)
}

func readGroupName(r *varint.Reader) GroupName {
	return GroupName{string(r.Bytes()), string(r.Bytes())}
}

// CommitOffset records the next offset that a group will consume from a queue. It makes the group
// if need be.
func (b *Batch) CommitOffset(t *Topic, group GroupName, q Queue, offset Offset) {
	if err := validateName("group", group.Name); err != nil {
		b.refuse(err)
		return
	}
	p := b.beginFor(t, opCommitOffset)
	p.data = varint.Append(varint.Append(appendGroupName(p.data, group), q), min(offset, never))
	b.bytes += len(group.Name)
}

func (a *applier) applyCommitOffset(t *Topic) {
	name, q, offset := readGroupName(&a.in), int(Queue(a.in.Uint())), Offset(a.in.Uint())
	result := a.resultFor(t)
	if result == nil {
		return
	}
	g := t.offsets[name]
	switch {
	case !t.hasQueue(Queue(q)):
		result.Err = ErrNoSuchQueue
		return
	case g == nil && len(t.offsets) >= MaxGroupsPerTopic:
		result.Err = ErrTooManyGroups
		return
	case g == nil:
		g = t.addOffsets(name)
	}
	if missing := q + 1 - len(g.next); missing > 0 {
		g.next = append(g.next, make([]Offset, missing)...)
	}
	g.next[q], g.changed = offset+1, true
}

// hasQueue includes the queues that took messages before the topic was given fewer.
func (t *Topic) hasQueue(q Queue) bool {
	_, end := t.log.QueueRange(q)
	return int(q) < t.Config().Queues || end > 0
}

// DeleteOffsets forgets a group with offsets, if the topic has it.
func (b *Batch) DeleteOffsets(t *Topic, group GroupName) {
	p := b.beginFor(t, opDeleteOffsets)
	p.data = appendGroupName(p.data, group)
}

func (a *applier) applyDeleteOffsets(t *Topic) {
	name := readGroupName(&a.in)
	if a.resultFor(t) != nil && t.offsets[name] != nil {
		delete(t.offsets, name)
		t.deletedOffsets = append(t.deletedOffsets, name)
	}
}

// OffsetGroups returns the names of one door's groups with offsets, in order.
func (t *Topic) OffsetGroups(door string) (names []string) {
	t.shard.mu.Lock()
	defer t.shard.mu.Unlock()
	for name := range t.offsets {
		if name.Door == door {
			names = append(names, name.Name)
		}
	}
	slices.Sort(names)
	return names
}

func (t *Topic) addOffsets(name GroupName) *groupOffsets {
	if t.offsets == nil {
		t.offsets = map[GroupName]*groupOffsets{}
	}
	g := new(groupOffsets)
	t.offsets[name] = g
	return g
}

// CommittedOffset returns what a group last committed for a queue, if anything.
func (t *Topic) CommittedOffset(group GroupName, q Queue) (Offset, bool) {
	t.shard.mu.Lock()
	defer t.shard.mu.Unlock()
	return t.offsets[group].committed(q)
}

func (t *Topic) cutOffsets(rows rowWriter) {
	for _, name := range t.deletedOffsets {
		rows.Delete(appendGroupName(t.stateKey(partOffsets), name))
	}
	t.deletedOffsets = nil
	for name, g := range t.offsets {
		if !g.changed {
			continue
		}
		var row []byte
		for _, next := range g.next {
			row = varint.Append(row, next)
		}
		rows.Set(appendGroupName(t.stateKey(partOffsets), name), row)
		g.changed = false
	}
}

func (t *Topic) restoreOffsets(key, row []byte) error {
	g := t.addOffsets(readGroupName(varint.NewReader(key)))
	r := varint.NewReader(row)
	for r.More() {
		g.next = append(g.next, Offset(r.Uint()))
	}
	return r.Err()
}
