package broker

import (
	"slices"

	"example.com/tribus/internal/store/varint"
)

// Result is the outcome of one command.
type Result struct {
	Err error
	// Seq, Queue, Offset and Handle place an appended message. If it is held back instead, Seq and
	// Offset are zero, and Held numbers it among the topic's held messages.
	Seq    Seq
	Held   Seq
	Offset Offset
	Handle Handle
	// Count is how many messages a purge removed, or how often a terminated or extended message was delivered.
	Count uint64
	Queue Queue
	// Duplicate means that nothing was stored, and that Seq is the earlier message with this id.
	Duplicate bool
}

// Batch gathers commands, so that they cost one hand-off and share one sync. Each method that adds
// a command adds one Result. Commands for one topic take effect in order, and survive a crash all
// together or not at all. A batch is for one goroutine at a time, and copies whatever it is given.
type Batch struct {
	broker  *Broker
	parts   []part
	recent  int
	results []Result
	bytes   int
	done    func()
	// naks are the groups to which this batch hands messages back.
	naks []*Group
	// In a cluster, unanswered counts the parts and reads that are still under way.
	reads      []read
	unanswered int

	space         spaceLevel
	spaceMeasured bool
}

// part is a batch's commands for one shard, and becomes one record.
type part struct {
	shard     *shard
	journaled bool
	data      []byte
	// slots says where in the batch's results each outcome goes.
	slots []int32
	// acks is the last command, if that is a run of acks.
	acks ackRun
	// term, unless zero, is the one in which this node decided on the commands as the shard's leader.
	term  uint64
	batch *Batch
}

// maxKeptBytes keeps one burst from pinning memory in a batch that is reused.
const maxKeptBytes = 1 << 20

// NewBatch returns an empty batch.
func (b *Broker) NewBatch() *Batch { return &Batch{broker: b} }

// Len returns the number of commands, and so the index of the next one's result.
func (b *Batch) Len() int { return len(b.results) }

// Bytes returns about how much the batch holds.
func (b *Batch) Bytes() int { return b.bytes }

// Carry counts memory that the caller keeps until the batch is done, so that Submit bounds that too.
func (b *Batch) Carry(bytes int) { b.bytes += bytes }

// Results returns each command's outcome, once the batch is done. They are valid until Reset.
func (b *Batch) Results() []Result { return b.results }

// Reset empties a batch that is done, or was never submitted.
func (b *Batch) Reset() {
	for i := range b.parts {
		p := &b.parts[i]
		if cap(p.data) > maxKeptBytes {
			p.data = nil
		}
		*p = part{data: p.data[:0], slots: p.slots[:0]}
	}
	clear(b.naks)
	*b = Batch{broker: b.broker, parts: b.parts[:0], results: b.results[:0], naks: b.naks[:0], reads: b.reads[:0]}
}

// Submit hands the batch over, and may wait while the broker has too much in hand. done, unless nil,
// is called once every command is synced and applied, and after the done of every earlier batch. It
// runs on a goroutine that others wait for, so it must not block, submit or call Take. If the broker
// has stopped, it runs before Submit returns.
func (b *Batch) Submit(done func()) { b.submit(done, false) }

// SubmitLazily is Submit for a batch that nobody waits for. It shares the next sync that another needs, and
// starts one only after a few milliseconds. It never waits, so the caller must bound how many are under way.
func (b *Batch) SubmitLazily(done func()) { b.submit(done, true) }

func (b *Batch) submit(done func(), lazy bool) {
	if b.done = done; b.broker.replication != nil {
		b.broker.replication.submit(b, lazy)
	} else {
		b.broker.pipeline.submit(b, lazy)
	}
}

func (b *Batch) queuedBytes() int {
	const batchBytes = 256
	return batchBytes + b.bytes
}

// Commit submits the batch, waits until it is done, and returns the first error among its results.
func (b *Batch) Commit() error {
	done := make(chan struct{})
	b.Submit(func() { close(done) })
	<-done
	for i := range b.results {
		if err := b.results[i].Err; err != nil {
			return err
		}
	}
	return nil
}

// Sync waits until everything submitted so far is applied.
func (b *Broker) Sync() { _ = b.NewBatch().Commit() }

// commit runs one command and returns its result.
func (b *Broker) commit(add func(*Batch)) Result {
	batch := b.NewBatch()
	add(batch)
	_ = batch.Commit()
	return batch.results[0]
}

func (b *Batch) refuse(err error) { b.results = append(b.results, Result{Err: err}) }

// Refuse adds a command that does nothing but fail with err, for a caller that must meet its own
// refusals in order with the broker's.
func (b *Batch) Refuse(err error) { b.refuse(err) }

func (b *Batch) partFor(s *shard, journaled bool) *part {
	if b.recent < len(b.parts) && b.parts[b.recent].shard == s && b.parts[b.recent].journaled == journaled {
		return &b.parts[b.recent]
	}
	b.recent = slices.IndexFunc(b.parts, func(p part) bool { return p.shard == s && p.journaled == journaled })
	if b.recent < 0 {
		b.recent = len(b.parts)
		b.parts = slices.Grow(b.parts, 1)[:b.recent+1]
		p := &b.parts[b.recent]
		p.shard, p.journaled = s, journaled
		p.data = append(p.data, make([]byte, recordTimeBytes)...)
	}
	return &b.parts[b.recent]
}

// expect adds a result for the part's next outcome.
func (b *Batch) expect(p *part) {
	const commandBytes = 16
	p.slots = append(p.slots, int32(len(b.results)))
	b.results = append(b.results, Result{})
	b.bytes += commandBytes
}

// begin starts a command. The caller appends its fields to the part's data.
func (b *Batch) begin(s *shard, journaled bool, op opcode, id topicID) *part {
	p := b.partFor(s, journaled)
	p.data = varint.Append(append(p.data, byte(op)), id)
	p.acks.group = nil
	b.expect(p)
	return p
}

func (b *Batch) beginFor(t *Topic, op opcode) *part {
	return b.begin(t.shard, !t.shard.volatile(), op, t.id)
}

// abandon gives every command that was not refused the same error.
func (b *Batch) abandon(err error) {
	for i := range b.parts {
		b.parts[i].abandon(b, err)
	}
	for _, read := range b.reads {
		b.results[read.slot].Err = err
	}
}

func (p *part) abandon(b *Batch, err error) {
	for _, slot := range p.slots {
		b.results[slot] = Result{Err: err}
	}
}

func (b *Batch) noteNaks() {
	for _, g := range b.naks {
		g.naksInFlight.Add(1)
	}
}

func (b *Batch) finish() {
	for _, g := range b.naks {
		g.naksInFlight.Add(-1)
	}
	if b.done != nil {
		b.done()
	}
}
