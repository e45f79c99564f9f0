package cluster

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"example.com/tribus/internal/store/journal"
	"example.com/tribus/internal/turn"
)

// sealDelay is how long the journal is idle before it gets the commit indexes, and a seal.
const sealDelay = 200 * time.Millisecond

// A task is a message that a shard's Raft group has for the writer, the applier or the loop.
type task struct {
	replica *replica
	message *raftpb.Message
}

// writer journals what all the shards append, with one sync for all that is waiting.
type writer struct {
	node  *Node
	wake  chan struct{}
	pulse pulse
	// turn is held by whoever uses the journal. It guards records, and each replica's journaled.
	turn    turn.Lock
	records []journal.Record

	mu          sync.Mutex
	queue       []task
	queuedBytes atomic.Int64
}

func (w *writer) add(tasks []task) {
	w.queuedBytes.Add(bytesOf(tasks))
	w.mu.Lock()
	w.queue = append(w.queue, tasks...)
	w.mu.Unlock()
	signal(w.wake)
}

func (w *writer) behind() bool { return w.queuedBytes.Load() > maxBacklogBytes }

func bytesOf(tasks []task) (bytes int64) {
	const taskBytes = 512
	for _, t := range tasks {
		bytes += taskBytes
		for _, e := range t.message.Entries {
			bytes += entryBytes(e)
		}
	}
	return bytes
}

func (w *writer) run() {
	idle := time.NewTimer(sealDelay)
	defer idle.Stop()
	for {
		var err error
		select {
		case <-w.wake:
			w.mu.Lock()
			tasks := w.queue
			w.queue = nil
			w.mu.Unlock()
			if err = w.write(tasks); err == nil {
				w.queuedBytes.Add(-bytesOf(tasks))
				w.node.respond(tasks)
			}
			idle.Reset(sealDelay)
		case <-idle.C:
			err = w.seal()
		case <-w.node.ctx.Done():
			return
		}
		if err != nil {
			w.node.fail(err)
			return
		}
	}
}

func (w *writer) write(tasks []task) error {
	w.turn.Lock()
	defer w.turn.Unlock()
	voted := false
	for _, t := range tasks {
		r, m := t.replica, t.message
		if m.Snapshot != nil {
			w.records = append(w.records, newRecord(recordBase, r.shard, snapshotPoint(m), nil))
		}
		for _, e := range m.Entries {
			w.records = append(w.records, entryRecord(r.shard, e))
		}
		if m.GetTerm() != 0 {
			r.hard = hardState{m.GetTerm(), m.GetVote(), m.GetCommit()}
			voted = voted || r.hard.term != r.journaled.term || r.hard.vote != r.journaled.vote
		}
	}
	// A commit index is not worth a sync of its own.
	if voted || len(w.records) > 0 {
		if err := w.flush(); err != nil {
			return err
		}
	}
	for _, t := range tasks {
		w.publish(t)
	}
	return nil
}

func snapshotPoint(m *raftpb.Message) point {
	at := m.Snapshot.GetMetadata()
	return point{at.GetIndex(), at.GetTerm()}
}

// publish shows Raft what is now durable.
func (w *writer) publish(t task) {
	l := t.replica.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if t.message.Snapshot != nil {
		l.restartAt(snapshotPoint(t.message))
	}
	for _, e := range t.message.Entries {
		if l.add(e) {
			w.node.counters.truncations.Add(1)
		}
	}
	l.hard = t.replica.hard
}

// flush syncs the records, and after them each hard state that has changed.
func (w *writer) flush() error {
	for _, r := range w.node.replicas {
		if r.hard != r.journaled {
			w.records, r.journaled = append(w.records, stateRecord(r.shard, r.hard)), r.hard
		}
	}
	if len(w.records) == 0 {
		return nil
	}
	w.node.counters.syncs.Add(1)
	w.pulse.begin()
	defer w.pulse.end()
	err := w.node.machine.Persist(func() error { return w.node.journal.Append(w.records) })
	clear(w.records)
	w.records = w.records[:0]
	return err
}

func (w *writer) seal() error {
	w.turn.Lock()
	defer w.turn.Unlock()
	if err := w.flush(); err != nil {
		return err
	}
	if err := w.node.journal.Seal(); errors.Is(err, journal.ErrFailed) {
		return err
	}
	return nil
}

// settleLogs ends recovery. A log that starts afresh says so in the journal, ahead of its next entry.
func (w *writer) settleLogs() error {
	w.turn.Lock()
	defer w.turn.Unlock()
	for _, r := range w.node.replicas {
		r.log.mu.Lock()
		if r.log.settle(); len(r.log.entries) == 0 {
			w.records = append(w.records, newRecord(recordBase, r.shard, r.log.base, nil))
		}
		r.hard = r.log.hard
		r.log.mu.Unlock()
	}
	return w.flush()
}

// Pin begins a checkpoint. It must be called while no round is being applied, with the positions that
// the checkpoint will have. Carry must follow.
func (n *Node) Pin(positions []Position) {
	for _, p := range positions {
		l := n.byShard[p.Shard].log
		l.mu.Lock()
		l.pin, l.pinned = p.Index, true
		l.mu.Unlock()
	}
}

// Carry journals again all that the checkpoint does not cover: hard states, and entries that are not
// applied. It returns the oldest file that a recovery from that checkpoint will need.
func (n *Node) Carry() (journal.FileNumber, error) {
	w := &n.writer
	w.turn.Lock()
	defer w.turn.Unlock()
	for _, r := range n.replicas {
		r.log.mu.Lock()
		w.records, r.journaled = r.log.appendCarried(w.records, r.shard), r.log.hard
		r.log.pinned = false
		r.log.mu.Unlock()
	}
	err := w.flush()
	signal(w.wake) // It will seal.
	return n.journal.File(), err
}
