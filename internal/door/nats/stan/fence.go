package stan

import (
	"errors"
	"sync"
	"sync/atomic"

	"example.com/tribus/internal/broker"
)

// fenceSubject is that of the registry's one record that is no registration.
const fenceSubject = "fence"

// fence keeps a deposed leader from registering anything, since the broker would carry its writes to
// the next. Each tenure replaces the fence record, and registers only while its own is there. So
// what it reads after that is all that its predecessors will ever have stored.
type fence struct {
	mu sync.Mutex // is held while the fence is raised, and guards the next two
	// seq is the fence record that the tenure found, until it has raised its own.
	seq    broker.Seq
	raised bool
	// broken means that another tenure has replaced it, or may have.
	broken atomic.Bool
}

// fenceOff shuts out the earlier leaders. Until NATS Streaming is first used, it stores nothing.
func (t *tenure) fenceOff() (err error) {
	if err := t.registry.refresh(); err != nil {
		return err
	}
	topic := t.registry.topic()
	if topic == nil {
		return nil
	}
	if t.fence.seq, err = topic.LastSeq(broker.Filter{fenceSubject}, topic.State().Last); err != nil {
		return err
	}
	if _, err = t.raiseFence(); errors.Is(err, broker.ErrDiskFull) {
		return nil
	}
	return err
}

// raiseFence returns the tenure's fence record, or zero on a single node.
func (t *tenure) raiseFence() (broker.Seq, error) {
	f := &t.fence
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.raised || !t.clustered {
		return f.seq, nil
	}
	if !t.leads() {
		return 0, errNoLeader
	}
	seq, err := t.registry.append(record{Fence: true}, &broker.AppendOptions{ExpectLastOnSubject: broker.Expected{Seq: f.seq, Set: true}})
	if err != nil {
		return 0, t.checkFence(err)
	}
	if !t.leads() {
		return 0, errNoLeader // The next leader may have found no registry, and raised no fence.
	}
	f.seq, f.raised = seq, true
	return seq, nil
}

// checkFence ends the tenure if a write has found another's fence, or has left it unsure of what is
// stored. If the node still leads, its next tenure reads that afresh.
func (t *tenure) checkFence(err error) error {
	_, replaced := errors.AsType[*broker.WrongLastSeqError](err)
	if replaced || errors.Is(err, broker.ErrNoMessage) || errors.Is(err, broker.ErrOutcomeUnknown) {
		t.fence.broken.Store(true)
		t.news.ring()
	}
	return err
}

// register stores a record and returns where. On a full disk that is nowhere, and no error: the
// subscribers who can free it must be able to connect.
func (t *tenure) register(rec record) (stored broker.Seq, err error) {
	fence, err := t.raiseFence()
	if err == nil {
		stored, err = t.registry.append(rec, &broker.AppendOptions{While: fence})
	}
	if errors.Is(err, broker.ErrDiskFull) {
		t.options.Logger.Warn("a NATS Streaming registration will not outlive a restart", "registration", rec.subject(), "error", err)
		return 0, nil
	}
	return stored, t.checkFence(err)
}

// unregister leaves to the next leader what a deposed one has not finished.
func (t *tenure) unregister(stored ...broker.Seq) error {
	if !t.leads() {
		return errNoLeader
	}
	return t.checkFence(t.registry.remove(stored...))
}
