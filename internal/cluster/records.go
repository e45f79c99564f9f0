package cluster

import (
	"fmt"
	"slices"

	"go.etcd.io/raft/v3/raftpb"

	"example.com/tribus/internal/store/journal"
	"example.com/tribus/internal/store/varint"
)

// A journal record's shard has its kind in the top four bits. A single node's records have none.
const (
	// An entry, or a change of members. One whose index is taken by an entry of another term replaces
	// that and all after it.
	recordEntry uint16 = (iota + 1) << recordKindShift
	recordChange
	// The hard state: the record has the term and the commit index, and its data the vote.
	recordState
	// The entry that the log goes on from. Unless the log has that entry, it starts again there.
	recordBase

	recordKindShift = 12
	recordShardMask = 1<<recordKindShift - 1
)

// Owns reports whether a journal record is a cluster's.
func Owns(r journal.Record) bool { return r.Shard > recordShardMask }

func newRecord(kind uint16, shard Shard, at point, data []byte) journal.Record {
	return journal.Record{Shard: kind | uint16(shard), Term: journal.Term(at.term), Index: journal.Index(at.index), Data: data}
}

func entryRecord(shard Shard, e *raftpb.Entry) journal.Record {
	if e.GetType() == raftpb.EntryConfChange {
		return newRecord(recordChange, shard, pointOf(e), e.Data)
	}
	return newRecord(recordEntry, shard, pointOf(e), e.Data)
}

func stateRecord(shard Shard, h hardState) journal.Record {
	return newRecord(recordState, shard, point{h.commit, h.term}, varint.Append(nil, h.vote))
}

// replay takes the shard's next record. The journal begins in the middle of things, so the log is
// right only from the first base on.
func (l *shardLog) replay(r journal.Record, first bool) error {
	at := point{uint64(r.Index), uint64(r.Term)}
	switch kind := r.Shard &^ recordShardMask; {
	case kind == recordState:
		l.hard = hardState{at.term, varint.NewReader(r.Data).Uint(), at.index}
	case kind > recordBase:
		return fmt.Errorf("a record is of the unknown kind %d", kind>>recordKindShift)
	case l.has(at):
		// A checkpoint copied it forward.
	case kind == recordBase, first, at.index <= l.base.index:
		l.restartAt(at)
	case at.index > l.last()+1:
		return fmt.Errorf("shard %d lacks entries %d to %d", r.Shard&recordShardMask, l.last()+1, at.index-1)
	default:
		e := &raftpb.Entry{Index: &at.index, Term: &at.term, Data: slices.Clone(r.Data)}
		if kind == recordChange {
			e.Type = raftpb.EntryConfChange.Enum()
		}
		l.add(e)
	}
	return nil
}

// settle makes a replayed log agree with the machine's position, and with itself after a torn write.
func (l *shardLog) settle() {
	if !l.has(l.applied) {
		l.restartAt(l.applied)
	}
	if term, _ := l.term(l.last()); term > l.hard.term {
		l.hard.term, l.hard.vote = term, 0
	}
	l.hard.commit = min(max(l.hard.commit, l.applied.index), l.last())
	// A leader changes members only once its last change has committed. A node that forgot that could
	// stand for election among members who are two changes out of date.
	var previous uint64
	for _, e := range l.entries {
		if e.GetType() == raftpb.EntryConfChange {
			l.hard.commit, previous = max(l.hard.commit, previous), e.GetIndex()
		}
	}
}

// appendCarried adds the records from which the log can be recovered, given a checkpoint at its pin.
func (l *shardLog) appendCarried(records []journal.Record, shard Shard) []journal.Record {
	from := l.base
	if l.pinned && l.pin > from.index {
		// Just after a snapshot the machine is ahead of the log, and none of the log matters.
		from.index = min(l.pin, l.last())
		from.term, _ = l.term(from.index)
	}
	records = append(records, newRecord(recordBase, shard, from, nil))
	for _, e := range l.entries[from.index+1-l.firstInMemory():] {
		records = append(records, entryRecord(shard, e))
	}
	return append(records, stateRecord(shard, l.hard))
}
