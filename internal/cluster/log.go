package cluster

import (
	"slices"
	"sync"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
)

// point names an entry.
type point struct{ index, term uint64 }

func pointOf(e *raftpb.Entry) point { return point{e.GetIndex(), e.GetTerm()} }

type hardState struct{ term, vote, commit uint64 }

// entryBytes is about what an entry costs in memory.
func entryBytes(e *raftpb.Entry) int64 {
	const overheadBytes = 128
	return overheadBytes + int64(len(e.Data))
}

// shardLog is the part of a shard's log that is in the journal and may still be needed. It is Raft's
// storage. The writer adds to its end, and the loop trims its start.
type shardLog struct {
	mu   sync.Mutex
	hard hardState
	// base is the entry before the first. Those in the spill come next, and then those in memory.
	base    point
	spill   spill
	entries []*raftpb.Entry
	bytes   int64
	// applied is the machine's position, which is what a snapshot stands for.
	applied point
	members membership
	// pin, while pinned, is the last entry that may leave memory.
	pin    uint64
	pinned bool
}

func (l *shardLog) firstInMemory() uint64 { return l.base.index + uint64(len(l.spill.places)) + 1 }

func (l *shardLog) last() uint64 { return l.firstInMemory() + uint64(len(l.entries)) - 1 }

func (l *shardLog) term(i uint64) (uint64, error) {
	switch {
	case i < l.base.index:
		return 0, raft.ErrCompacted
	case i == l.base.index:
		return l.base.term, nil
	case i < l.firstInMemory():
		return l.spill.places[i-l.base.index-1].term, nil
	case i <= l.last():
		return l.entries[i-l.firstInMemory()].GetTerm(), nil
	}
	return 0, raft.ErrUnavailable
}

func (l *shardLog) has(p point) bool {
	term, err := l.term(p.index)
	return err == nil && term == p.term
}

// restartAt empties the log, so that it goes on after an entry.
func (l *shardLog) restartAt(p point) {
	l.spill.places = nil
	l.base, l.entries, l.bytes = p, nil, 0
}

// add puts an entry at its index, and reports whether that cut others off.
func (l *shardLog) add(e *raftpb.Entry) (truncated bool) {
	if keep := e.GetIndex() - l.firstInMemory(); keep < uint64(len(l.entries)) {
		for _, cut := range l.entries[keep:] {
			l.bytes -= entryBytes(cut)
		}
		// Raft may still hold a slice of the old ones.
		l.entries, truncated = slices.Clip(l.entries[:keep]), true
	}
	l.entries = append(l.entries, e)
	l.bytes += entryBytes(e)
	return truncated
}

// trim frees memory down to keepBytes, as far as entries are applied. Those above needed, which is how
// far the slowest follower has come, go to the spill if they can.
func (l *shardLog) trim(applied, needed uint64, keepBytes int64) (spilled bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pinned {
		applied = min(applied, l.pin)
	}
	count := 0
	for ; count < len(l.entries) && l.bytes > keepBytes && l.entries[count].GetIndex() <= applied; count++ {
		l.bytes -= entryBytes(l.entries[count])
	}
	gone := l.entries[:count]
	end := l.firstInMemory() - 1 + uint64(count)
	if needed < end && l.spill.add(gone) == nil {
		spilled = count > 0
	} else {
		term, _ := l.term(end)
		l.base = point{end, term}
		l.spill.discard()
	}
	if count > 0 {
		l.entries = slices.Clone(l.entries[count:])
	}
	return spilled
}

// forgetThrough drops applied entries that nobody needs. The spill goes only as a whole.
func (l *shardLog) forgetThrough(index uint64) {
	l.mu.Lock()
	spillNeeded := index+1 < l.firstInMemory()
	l.mu.Unlock()
	if !spillNeeded {
		l.trim(index, index, 0)
	}
}

func (l *shardLog) isWithin(keepBytes int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.bytes <= keepBytes && len(l.spill.places) == 0
}

func (l *shardLog) memoryBytes() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.bytes
}

func (l *shardLog) position() (point, membership) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.applied, l.members
}

func (l *shardLog) setPosition(p point, m membership) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.applied, l.members = p, m
}

// InitialState implements raft.Storage.
func (l *shardLog) InitialState() (*raftpb.HardState, *raftpb.ConfState, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return &raftpb.HardState{Term: new(l.hard.term), Vote: new(l.hard.vote), Commit: new(l.hard.commit)}, l.members.confState(), nil
}

// Entries implements raft.Storage.
func (l *shardLog) Entries(lo, hi, maxBytes uint64) ([]*raftpb.Entry, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case lo <= l.base.index:
		return nil, raft.ErrCompacted
	case hi > l.last()+1:
		return nil, raft.ErrUnavailable
	}
	var entries []*raftpb.Entry
	var bytes uint64
	for i, inMemory := lo, l.firstInMemory(); i < hi; i++ {
		var e *raftpb.Entry
		if i >= inMemory {
			e = l.entries[i-inMemory]
		} else if e = l.spill.read(int(i - l.base.index - 1)); e == nil {
			return nil, raft.ErrCompacted
		}
		if bytes += uint64(entryBytes(e)); bytes > maxBytes && len(entries) > 0 {
			break
		}
		entries = append(entries, e)
	}
	return slices.Clip(entries), nil
}

// Term implements raft.Storage.
func (l *shardLog) Term(i uint64) (uint64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.term(i)
}

// LastIndex implements raft.Storage.
func (l *shardLog) LastIndex() (uint64, error) { return l.lastIndex(), nil }

func (l *shardLog) lastIndex() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last()
}

// FirstIndex implements raft.Storage.
func (l *shardLog) FirstIndex() (uint64, error) { return l.firstIndex(), nil }

func (l *shardLog) firstIndex() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.base.index + 1
}

// Snapshot implements raft.Storage. It holds no data: the follower fetches that (snapshot.go).
func (l *shardLog) Snapshot() (*raftpb.Snapshot, error) { return l.snapshot(), nil }

func (l *shardLog) snapshot() *raftpb.Snapshot {
	at, members := l.position()
	return &raftpb.Snapshot{Metadata: &raftpb.SnapshotMetadata{Index: &at.index, Term: &at.term, ConfState: members.confState()}}
}
