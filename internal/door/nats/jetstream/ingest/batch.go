package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/header"
	"example.com/tribus/internal/door/nats/reply"
	"example.com/tribus/internal/message"
	"example.com/tribus/internal/router"
)

// The parts of an atomic batch are staged in the broker as they arrive, so only their options are kept
// in memory. The commit releases them all in one command.

const (
	maxBatchMessages          = 1000
	maxAtomicBatches          = 1000
	maxAtomicBatchesPerStream = 50
	// maxBatchKeptBytes bounds the subjects, ids and increments that a batch keeps in memory.
	maxBatchKeptBytes = 512 << 10
	// stagedLifetime is when the broker drops the parts of a batch that was never committed.
	stagedLifetime = 5 * time.Minute
)

// batch is guarded by the mutex of openBatches while it is open, and then belongs to its commit.
type batch struct {
	parts     []*part
	subjects  map[string]bool
	keptBytes int
	// refusal is the first fault in a part's headers, of which the publisher hears at the commit.
	refusal error
	// lastHeader is that of the latest part, in case it turns out to be the last.
	lastHeader []byte
}

type part struct {
	options broker.AppendOptions
	// increment is the message of a counter, which can be staged only once its total is known.
	increment *message.Message
	staged    atomic.Pointer[broker.Result]
}

// AppendAnswer notes where the part is staged. The publisher gets an empty answer.
func (p *part) AppendAnswer(dst, _ []byte, r *broker.Result) ([]byte, bool) {
	p.staged.Store(new(*r))
	return dst, true
}

func stagedOptions() *broker.AppendOptions {
	return &broker.AppendOptions{Hold: broker.UntilReleased, HoldUntil: time.Now().Add(stagedLifetime).UnixNano()}
}

func (in *Intake) publishInBatch(pending *reply.Pending, s *Stream, m message.Message, replyTo []byte) error {
	var d directives
	d.read(&m)
	seq, err := strconv.ParseUint(string(d.batchSeq), 10, 64)
	switch {
	case !s.Config.AllowAtomic:
		return errBatchDisabled
	case len(d.batchID) > maxBatchIDBytes:
		return errBatchID
	case err != nil:
		return errBatchSeqMissing
	}

	id := string(d.batchID)
	in.atomic.mu.Lock()
	defer in.atomic.mu.Unlock()
	b, err := in.findAtomic(s, id, d.sizeAt(seq), seq)
	if err != nil {
		return err
	}
	if reason, err := b.checkNext(&m, &d, seq); err != nil {
		in.atomic.remove(s.Topic, id, b)
		in.abandoned(s, id, reason)
		return err
	}

	if d.endsBatch() {
		b.markLast()
		in.commitLater(pending, s, id, b, replyTo)
		return nil
	}
	p := b.add(s, &m, &d)
	if len(d.batchCommit) > 0 {
		in.commitLater(pending, s, id, b, replyTo)
		replyTo = nil
	}
	if b.refusal != nil || p.increment != nil {
		pending.Say(replyTo, nil)
		return nil
	}
	pending.Batch.AppendWith(s.Topic, broker.AnyQueue, &m, stagedOptions())
	pending.Observe(replyTo, p)
	return nil
}

// endsBatch reports whether a publish only commits its batch, and is not itself to be stored.
func (d *directives) endsBatch() bool { return string(d.batchCommit) == "eob" }

// sizeAt is how many messages a batch holds once it has the publish with this sequence.
func (d *directives) sizeAt(seq uint64) uint64 {
	if d.endsBatch() && seq > 0 {
		return seq - 1
	}
	return seq
}

// findAtomic returns the batch that a part belongs to, and opens one for a first part.
func (in *Intake) findAtomic(s *Stream, id string, size, seq uint64) (*batch, error) {
	switch b, found := in.atomic.find(s.Topic, []byte(id)); {
	case found:
		return b, nil
	case size > maxBatchMessages:
		return nil, errBatchTooLarge
	case seq != 1:
		return nil, errBatchIncomplete
	case !in.atomic.hasRoom(s.Topic):
		return nil, errTooManyBatches
	}
	b := &batch{subjects: map[string]bool{}}
	in.atomic.add(s.Topic, id, b, func() { in.abandoned(s, id, "timeout") })
	return b, nil
}

func (in *Intake) commitLater(pending *reply.Pending, s *Stream, id string, b *batch, replyTo []byte) {
	in.atomic.remove(s.Topic, id, b)
	to := slices.Clone(replyTo)
	pending.Later(b.keptBytes, func(out *router.Publisher) {
		result := in.commit(s, b)
		s.acknowledge(out, to, batchNote(id, uint64(len(b.parts))), &result)
	})
	pending.Fence()
}

// batchNote is what the last ack of a batch adds to an ordinary one.
func batchNote(id string, count uint64) []byte {
	return fmt.Appendf(nil, `,"batch":%s,"count":%d`, api.Encode(id), count)
}

// checkNext returns what ends a batch at once, with the reason for its advisory if it has one.
func (b *batch) checkNext(m *message.Message, d *directives, seq uint64) (reason string, err error) {
	switch {
	case len(d.batchCommit) > 0 && string(d.batchCommit) != "1" && !d.endsBatch():
		return "", errBatchCommit
	case api.RequiresHigherLevel(m.Header):
		return "unsupported", api.ErrRequiredLevel
	case seq != uint64(len(b.parts))+1 || d.sizeAt(seq) == 0:
		return "incomplete", errBatchIncomplete
	case d.sizeAt(seq) > maxBatchMessages || b.keptBytes > maxBatchKeptBytes:
		return "large", errBatchTooLarge
	}
	return "", nil
}

func (b *batch) add(s *Stream, m *message.Message, d *directives) *part {
	p := new(part)
	o := &p.options
	if b.refusal == nil {
		b.refusal = cmp.Or(s.direct(m, d, o), b.checkAgainstEarlier(s.Topic, m.Subject, o))
	}
	o.ID, o.ExpectSubject, o.Purge, o.ExpectLastID = slices.Clone(o.ID), slices.Clone(o.ExpectSubject), slices.Clone(o.Purge), nil
	b.keptBytes += len(m.Subject) + len(o.ID) + len(o.ExpectSubject) + len(o.Purge)
	if s.Config.AllowCounter {
		p.increment = &message.Message{Subject: slices.Clone(m.Subject), Header: slices.Clone(m.Header)}
		b.keptBytes += len(m.Header)
	}
	b.lastHeader = append(b.lastHeader[:0], m.Header...)
	b.parts, b.subjects[string(m.Subject)] = append(b.parts, p), true
	return p
}

// markLast gives the last part the commit header, by which readers know the end of a batch.
func (b *batch) markLast() {
	last := b.parts[len(b.parts)-1]
	marked := header.From(nil, &message.Message{Header: b.lastHeader}).Add(header.BatchCommit, "1").End()
	if last.increment != nil {
		last.increment.Header = marked
	} else {
		last.options.Header = marked
	}
}

// checkAgainstEarlier refuses a condition or a rollup that an earlier part would affect.
func (b *batch) checkAgainstEarlier(t *broker.Topic, subject []byte, o *broker.AppendOptions) error {
	switch later := len(b.parts) > 0; {
	case len(o.ExpectLastID) > 0:
		return errBatchHeader.With(header.ExpectedLastID)
	case o.ExpectLast.Set && later:
		if last := t.State().Last + broker.Seq(len(b.parts)); o.ExpectLast.Seq != last {
			return &broker.WrongLastSeqError{Last: last}
		}
		return errWrongSeqInBatch
	case o.ExpectLastOnSubject.Set && b.subjects[string(first(o.ExpectSubject, subject))]:
		return errWrongSeqInBatch
	case o.Rollup == broker.RollupSubject && b.subjects[string(subject)]:
		return errRollup.With("batch rollup sub invalid")
	case o.Rollup == broker.RollupTopic && later:
		return errRollup.With("batch rollup all invalid")
	}
	return nil
}

func (in *Intake) commit(s *Stream, b *batch) broker.Result {
	if b.refusal != nil {
		return broker.Result{Err: b.refusal}
	}
	for s.Config.AllowCounter {
		if err := in.stageIncrements(s, b); err != nil {
			return broker.Result{Err: err}
		}
		if result := in.release(s, b); !Overtaken(result.Err) {
			return result
		}
	}
	return in.release(s, b)
}

func (in *Intake) stageIncrements(s *Stream, b *batch) error {
	tally, commands := s.NewTally(), in.broker.NewBatch()
	for _, p := range b.parts {
		m := *p.increment
		if _, err := tally.add(&m, &p.options); err != nil {
			return err
		}
		commands.AppendWith(s.Topic, broker.AnyQueue, &m, stagedOptions())
	}
	err := commands.Commit()
	for i, p := range b.parts {
		p.staged.Store(&commands.Results()[i])
	}
	return err
}

func (in *Intake) release(s *Stream, b *batch) broker.Result {
	var messages []broker.Staged
	for _, p := range b.parts {
		staged := p.staged.Load()
		if staged == nil {
			return broker.Result{Err: errBatchIncomplete}
		} else if staged.Err != nil {
			return *staged
		}
		messages = append(messages, broker.Staged{Held: staged.Held, Options: p.options})
	}
	commands := in.broker.NewBatch()
	commands.ReleaseStaged(s.Topic, messages)
	if errors.Is(commands.Commit(), broker.ErrNoMessage) {
		return broker.Result{Err: errBatchIncomplete}
	}
	return commands.Results()[0]
}

func (in *Intake) abandoned(s *Stream, id, reason string) {
	if reason == "" {
		return
	}
	in.mux.Advise(api.AdvisoryPrefix+"STREAM.BATCH_ABANDONED."+s.Config.Name, struct {
		api.Event
		Stream string `json:"stream"`
		Batch  string `json:"batch"`
		Reason string `json:"reason"`
	}{api.NewEvent("stream_batch_abandoned"), s.Config.Name, id, reason})
}
