package cluster

import "io"

// Shard numbers a replicated log. The roster is in shard zero.
type Shard uint16

// A Position is how far a shard has been applied. The machine stores it with each checkpoint.
type Position struct {
	Shard       Shard
	Index, Term uint64
	// Members is this package's own, and nil before the shard is part of a cluster.
	Members []byte
}

// A Machine is the state that the shards' logs lead to.
type Machine interface {
	// Apply is called by one goroutine at a time, and keeps no slice of the round but the entries' own.
	// It ends the round's requests even if it fails.
	Apply(*Round) error
	// SendSnapshot takes a checkpoint and, if then approve does, sends a shard's part of it.
	SendSnapshot(shard Shard, approve func() error, to io.ReadWriter) error
	// InstallSnapshot durably replaces a shard's state with what SendSnapshot sends, which is newer. No
	// entry of that shard is applied meanwhile.
	InstallSnapshot(shard Shard, from io.ReadWriter) (Position, error)
	// Persist repeats a write to the journal until it works, fails for good, or the machine stops.
	Persist(write func() error) error
	// Fail is told why the node cannot go on.
	Fail(error)
}

// A Round is what has happened since the last, to be taken in the order of its fields.
type Round struct {
	Entries []Entry
	Leaders []Leadership
	Answers []Answer
}

// An Entry is a committed part of a log. Its Members are nil unless they have changed.
type Entry struct {
	Position
	// Data is a proposal's, or nil for an entry that only moves the position. It never changes.
	Data []byte
	// Ticket is the proposal's, if this node is still waiting for it.
	Ticket any
	// Led is set on one node only: the one that was leader when the entry was made.
	Led bool
}

// Leadership is a change in who leads a shard. A leader is named once everything from before its
// election has been applied here.
type Leadership struct {
	Shard Shard
	// Leader is empty if there is none.
	Leader string
	// Term is zero unless this node is the leader.
	Term uint64
}

// An Answer ends a request that will have no entry: a read, or a proposal that has failed.
type Answer struct {
	Ticket any
	Err    error
}

// TimeBytes is the room that a proposal's data leaves at its start for the leader's clock, which is
// written there as little-endian Unix nanoseconds.
const TimeBytes = 8

// A Request is a proposal or, without data, a read. It is ended exactly once, by an entry or an answer.
type Request struct {
	Shard  Shard
	Ticket any
	// Data must stay as it is until the request has ended.
	Data []byte
	// Term, unless zero, marks what this node decided as the leader of that term. It takes effect in
	// that term or never.
	Term uint64
	// Index, unless zero, is what a read waits to see applied. Otherwise it waits for all that had been
	// committed when it was made.
	Index uint64
}
