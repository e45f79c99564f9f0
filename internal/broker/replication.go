package broker

import (
	"context"
	"errors"
	"sync"
	"time"

	"example.com/tribus/internal/cluster"
)

// replication takes the place of the pipeline's first stage in a cluster: a batch's records go through
// their shards' logs, and come back to be applied by the same code as on a single node. It is the
// cluster's Machine.
type replication struct {
	broker *Broker
	node   *cluster.Node
	// shards are all but the volatile one, which a cluster leaves empty.
	shards []*shard
	// ctx ends when the broker stops.
	ctx    context.Context
	cancel context.CancelFunc

	mu   sync.Mutex // guards the fields below, and keeps batches in one order everywhere
	room sync.Cond
	// pending are the batches that are not done, oldest first.
	pending      []*Batch
	pendingBytes int
	requests     []cluster.Request

	// Apply's own.
	effects  effects
	finished []*Batch
}

// read is a batch's wait for a shard: for an index or, if that is zero, for all that has committed.
type read struct {
	batch *Batch
	shard *shard
	index uint64
	slot  int32
}

func newReplication(b *Broker) *replication {
	r := &replication{broker: b}
	r.room.L = &r.mu
	r.ctx, r.cancel = context.WithCancel(context.Background())
	for _, s := range b.shards {
		if !s.volatile() {
			r.shards = append(r.shards, s)
		}
	}
	return r
}

// positions needs the pipeline's applying mutex held, once the broker has started.
func (b *Broker) positions() (positions []cluster.Position) {
	for _, s := range b.shards {
		if !s.volatile() {
			positions = append(positions, s.position())
		}
	}
	return positions
}

func (s *shard) position() cluster.Position {
	return cluster.Position{Shard: cluster.Shard(s.number), Index: uint64(s.applied), Term: s.appliedTerm.Load(), Members: s.members}
}

func (r *replication) submit(b *Batch, lazy bool) {
	r.mu.Lock()
	for !lazy && r.pendingBytes >= maxQueuedBytes {
		r.room.Wait()
	}
	b.noteNaks()
	for i := range b.parts {
		p := &b.parts[i]
		p.batch = b
		r.requests = append(r.requests, cluster.Request{Shard: cluster.Shard(p.shard.number), Ticket: p, Data: p.data, Term: p.term})
	}
	for i := range b.reads {
		read := &b.reads[i]
		r.requests = append(r.requests, cluster.Request{Shard: cluster.Shard(read.shard.number), Ticket: read, Index: read.index})
	}
	b.unanswered = len(r.requests)
	taken := r.node.Submit(lazy, r.requests...)
	clear(r.requests)
	r.requests = r.requests[:0]
	if taken {
		r.pending = append(r.pending, b)
		r.pendingBytes += b.queuedBytes()
	}
	r.mu.Unlock()
	if !taken {
		b.abandon(ErrClosed)
		b.finish()
	}
}

// Apply implements cluster.Machine.
func (r *replication) Apply(round *cluster.Round) error {
	b, p := r.broker, &r.broker.pipeline
	if len(round.Entries) > 0 && p.applier.live {
		b.checkpoints.waitForRoom()
	}
	p.applying.Lock()
	p.applier.effects = &r.effects
	err := r.applyEntries(round.Entries)
	if err == nil {
		for _, l := range round.Leaders {
			p.applier.changeLeader(l)
		}
	}
	p.answering.Lock()
	defer p.answering.Unlock()
	p.applying.Unlock()

	r.effects.announce(b)
	for _, e := range round.Entries {
		if e.Ticket != nil && err != nil {
			end(e.Ticket, ErrOutcomeUnknown)
		} else if e.Ticket != nil {
			end(e.Ticket, nil)
		}
	}
	for _, answer := range round.Answers {
		if answer.Err == nil && err != nil {
			answer.Err = ErrClosed
		}
		end(answer.Ticket, answer.Err)
	}
	r.finishBatches()
	r.effects.wake()
	return err
}

func (r *replication) applyEntries(entries []cluster.Entry) error {
	b, a := r.broker, &r.broker.pipeline.applier
	if err := b.Err(); err != nil || len(entries) == 0 {
		return err
	}
	b.segments.WaitForRoom(b.stopped)
	var bytes int64
	var noCommands [recordTimeBytes]byte
	for i := range entries {
		e := &entries[i]
		s, data := b.shards[e.Shard], e.Data
		if data == nil {
			data = noCommands[:]
		}
		var out outcomes
		if p, awaited := e.Ticket.(*part); awaited {
			out = outcomes{p.batch.results, p.slots}
		}
		a.announces = a.live && e.Led
		if err := a.apply(s, true, data, out); err != nil {
			b.fail(err)
			return err
		}
		if s.appliedTerm.Store(e.Term); e.Members != nil {
			s.members = e.Members
		}
		const recordBytes = 64
		bytes += recordBytes + int64(len(data))
	}
	b.checkpoints.applied(0, bytes)
	return nil
}

// end notes the outcome of one of a batch's requests.
func end(ticket any, err error) {
	switch t := ticket.(type) {
	case *part:
		if t.batch.unanswered--; err != nil {
			t.abandon(t.batch, err)
		}
	case *read:
		if t.batch.unanswered--; err != nil {
			t.batch.results[t.slot].Err = err
		}
	}
}

// finishBatches ends those that have all their answers, and no earlier one that lacks any.
func (r *replication) finishBatches() {
	r.mu.Lock()
	for len(r.pending) > 0 && r.pending[0].unanswered == 0 {
		b := r.pending[0]
		r.pending[0], r.pending = nil, r.pending[1:]
		r.finished, r.pendingBytes = append(r.finished, b), r.pendingBytes-b.queuedBytes()
	}
	r.room.Broadcast()
	r.mu.Unlock()
	for _, b := range r.finished {
		b.finish()
	}
	clear(r.finished)
	r.finished = r.finished[:0]
}

// Persist implements cluster.Machine.
func (r *replication) Persist(write func() error) error {
	return r.broker.persist("append to the journal", write, isJournalFailure)
}

// damaged stops a node that has met damage, so that it gets a new copy at its next start. If the cluster
// could not do without it now, it goes on serving what is whole.
func (r *replication) damaged(err error) {
	if r.node != nil && r.node.Dispensable() {
		r.broker.fail(err)
	}
}

// Fail implements cluster.Machine.
func (r *replication) Fail(err error) { r.broker.fail(err) }

func (r *replication) start() {
	b := r.broker
	r.node.Network().HandleCalls(takeService, r.answerTake)
	r.node.Start()
	b.tasks.Go(b.mendClaimsWhileLeading)
	b.tasks.Go(func() {
		<-b.stopped
		r.cancel()
		r.node.Abort()
	})
}

// drain gives what was submitted a moment to commit, since an ack that is lost means a repeat.
func (r *replication) drain() {
	const patience = time.Second
	done := make(chan struct{})
	r.broker.NewBatch().SubmitLazily(func() { close(done) })
	select {
	case <-done:
	case <-time.After(patience):
	}
}

func (r *replication) close() error {
	r.cancel()
	r.node.Stop()
	if isCorruption(r.broker.Err()) {
		return r.node.MarkDamaged()
	}
	return nil
}

// isPassing reports whether an error only says that a shard is between leaders.
func isPassing(err error) bool {
	return errors.Is(err, ErrUnavailable) || errors.Is(err, ErrOutcomeUnknown)
}
