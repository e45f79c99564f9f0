package broker

import (
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/store/journal"
)

const (
	// maxQueuedBytes is how much may wait for the next sync before Submit waits too.
	maxQueuedBytes = 8 << 20
	// lazyDelay is how long a batch that nobody waits for may wait for company.
	lazyDelay = 25 * time.Millisecond
	// sealDelay is how long the journal is idle before it marks its last batch as synced.
	sealDelay = 200 * time.Millisecond
	// retryDelay is the pause before a disk operation that failed harmlessly is tried again.
	retryDelay = 250 * time.Millisecond

	// soleTerm is the term of every record of a single node.
	soleTerm journal.Term = 1
)

// pipeline takes batches through three stages: write and sync, apply, answer.
//
// One goroutine carries a round, which is all that was waiting, through all three. It takes the next
// stage's mutex before it gives up the last, so rounds overlap but never pass each other. A lone
// publisher so pays for one hand-off, and under load the disk syncs one round while another is applied.
type pipeline struct {
	broker *Broker
	syncs  atomic.Uint64

	mu          sync.Mutex // guards the fields below
	room        sync.Cond
	queue       []*Batch
	queuedBytes int
	// urgent means that someone waits for the queue, and writing that a round is in the first stage.
	urgent, writing bool
	wantSeal        bool
	closed          bool
	lazyArmed       bool
	lazy, seal      *time.Timer
	spare           []*round
	rounds          sync.WaitGroup

	applying sync.Mutex // guards applier
	applier  applier

	answering sync.Mutex
}

type round struct {
	batches []*Batch
	records []journal.Record
	seal    bool
	// bytes counts what is not journaled too, since that also leaves work for a checkpoint.
	bytes int64
	// file is the journal's once the round is written.
	file    journal.FileNumber
	effects effects
}

func (p *pipeline) init(b *Broker) {
	p.broker, p.room.L = b, &p.mu
	p.applier.broker = b
	p.lazy = stoppedTimer(func() { p.kick(func() { p.lazyArmed, p.urgent = false, len(p.queue) > 0 }) })
	p.seal = stoppedTimer(func() { p.kick(func() { p.wantSeal = true }) })
}

func stoppedTimer(f func()) *time.Timer {
	t := time.AfterFunc(time.Hour, f)
	t.Stop()
	return t
}

func (p *pipeline) kick(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.closed {
		change()
		p.startRound()
	}
}

// submit queues a batch. A lazy one starts no round of its own for a while, and never waits.
func (p *pipeline) submit(b *Batch, lazy bool) {
	p.mu.Lock()
	for !lazy && !p.closed && p.queuedBytes >= maxQueuedBytes {
		p.room.Wait()
	}
	b.noteNaks()
	if p.closed {
		p.mu.Unlock()
		b.abandon(ErrClosed)
		b.finish()
		return
	}
	p.queue = append(p.queue, b)
	p.queuedBytes += b.queuedBytes()
	if !lazy || p.queuedBytes >= maxQueuedBytes {
		p.urgent = true
		p.startRound()
	} else if !p.lazyArmed {
		p.lazyArmed = true
		p.lazy.Reset(lazyDelay)
	}
	p.mu.Unlock()
}

// startRound needs p.mu held.
func (p *pipeline) startRound() {
	if !p.writing && (p.urgent || p.wantSeal) {
		p.writing = true
		p.rounds.Add(1)
		go p.carry()
	}
}

func (p *pipeline) carry() {
	defer p.rounds.Done()
	r := p.take()
	err := p.write(r)

	p.applying.Lock()
	p.mu.Lock()
	p.writing = false
	p.startRound()
	p.mu.Unlock()
	if err == nil {
		err = p.apply(r)
	}

	p.answering.Lock()
	p.applying.Unlock()
	r.effects.announce(p.broker)
	for _, b := range r.batches {
		if err != nil {
			b.abandon(err)
		}
		b.finish()
	}
	r.effects.wake()
	p.answering.Unlock()

	if len(r.records) > 0 {
		p.seal.Reset(sealDelay)
	}
	p.recycle(r)
}

func (p *pipeline) take() *round {
	p.broker.checkpoints.waitForRoom()

	p.mu.Lock()
	defer p.mu.Unlock()
	r := new(round)
	if n := len(p.spare); n > 0 {
		r, p.spare = p.spare[n-1], p.spare[:n-1]
	}
	r.batches, p.queue = p.queue, r.batches
	r.seal = p.wantSeal
	p.queuedBytes, p.urgent, p.wantSeal = 0, false, false
	p.room.Broadcast()
	return r
}

func (p *pipeline) recycle(r *round) {
	clear(r.batches)
	clear(r.records)
	r.batches, r.records, r.bytes = r.batches[:0], r.records[:0], 0
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spare = append(p.spare, r)
}

func (p *pipeline) write(r *round) error {
	b := p.broker
	if b.Err() != nil {
		return ErrClosed
	}
	now := uint64(time.Now().UnixNano())
	for _, batch := range r.batches {
		for i := range batch.parts {
			part := &batch.parts[i]
			binary.LittleEndian.PutUint64(part.data, now)
			r.bytes += int64(len(part.data))
			if s := part.shard; part.journaled {
				s.journaled++
				r.records = append(r.records, journal.Record{Shard: uint16(s.number), Term: soleTerm, Index: s.journaled, Data: part.data})
			}
		}
	}

	var err error
	if len(r.records) > 0 {
		p.syncs.Add(1)
		err = b.persist("append to the journal", func() error { return b.journal.Append(r.records) }, isJournalFailure)
	} else if r.seal {
		if err = b.journal.Seal(); !isJournalFailure(err) {
			err = nil
		}
	}
	if err != nil {
		b.fail(err)
		return ErrOutcomeUnknown
	}
	r.file = b.journal.File()
	return nil
}

func isJournalFailure(err error) bool { return errors.Is(err, journal.ErrFailed) }

// persist repeats a disk operation until it works, its error is final, or the broker stops. So a
// lack of space or descriptors pauses the broker, and changes no result.
func (b *Broker) persist(what string, operation func() error, final func(error) bool) error {
	for attempt := 0; ; attempt++ {
		err := operation()
		if err == nil || final(err) {
			return err
		}
		if attempt == 0 {
			b.logger.Error("cannot "+what+"; trying until it works", "error", err)
		}
		if !b.pause(retryDelay) {
			return err
		}
	}
}

func (p *pipeline) apply(r *round) error {
	b := p.broker
	if b.Err() != nil {
		return ErrOutcomeUnknown
	}
	b.segments.WaitForRoom(b.stopped)
	p.applier.effects = &r.effects
	for _, batch := range r.batches {
		for i := range batch.parts {
			part := &batch.parts[i]
			if err := p.applier.apply(part.shard, part.journaled, part.data, outcomes{batch.results, part.slots}); err != nil {
				b.fail(err)
				return ErrOutcomeUnknown
			}
		}
	}
	b.checkpoints.applied(r.file, r.bytes)
	return nil
}

func (p *pipeline) close() {
	p.mu.Lock()
	p.closed, p.urgent = true, len(p.queue) > 0
	p.startRound()
	p.room.Broadcast()
	p.mu.Unlock()
	p.rounds.Wait()
	p.lazy.Stop()
	p.seal.Stop()
}
