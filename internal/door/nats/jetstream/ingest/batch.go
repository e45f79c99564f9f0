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
	maxBatchMessages = 1000
	maxBatchIDBytes  = 64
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
	idle    *time.Timer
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
	return &broker.AppendOptions{Staged: true, HoldUntil: time.Now().Add(stagedLifetime).UnixNano()}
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

	key, commits := batchKey{s.Topic, string(d.batchID)}, len(d.batchCommit) > 0
	in.batches.mu.Lock()
	defer in.batches.mu.Unlock()
	b, err := in.batches.find(key, seq, func() { in.abandoned(s, key.id, "timeout") })
	if err != nil {
		return err
	}
	if reason, err := b.checkNext(&m, &d, seq); err != nil {
		in.batches.remove(key)
		in.abandoned(s, key.id, reason)
		return err
	}

	p := b.add(s, &m, &d)
	if commits {
		in.batches.remove(key)
		to := slices.Clone(replyTo)
		pending.Later(b.keptBytes, func(out *router.Publisher) {
			result := in.commit(s, b)
			s.acknowledge(out, to, fmt.Appendf(nil, `,"batch":%s,"count":%d`, api.Encode(key.id), seq), &result)
		})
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

// checkNext returns what ends a batch at once, with the reason for its advisory if it has one.
func (b *batch) checkNext(m *message.Message, d *directives, seq uint64) (reason string, err error) {
	switch {
	case len(d.batchCommit) > 0 && string(d.batchCommit) != "1":
		return "", errBatchCommit
	case api.RequiresHigherLevel(m.Header):
		return "unsupported", api.ErrRequiredLevel
	case seq != uint64(len(b.parts))+1:
		return "incomplete", errBatchIncomplete
	case seq > maxBatchMessages || b.keptBytes > maxBatchKeptBytes:
		return "large", errBatchTooLarge
	}
	return "", nil
}

func (b *batch) add(s *Stream, m *message.Message, d *directives) *part {
	p := new(part)
	o := &p.options
	if b.refusal == nil {
		b.refusal = cmp.Or(s.direct(m, d, o), b.checkAgainstEarlier(m.Subject, o))
	}
	o.ID, o.ExpectSubject, o.ExpectLastID = slices.Clone(o.ID), slices.Clone(o.ExpectSubject), nil
	b.keptBytes += len(m.Subject) + len(o.ID) + len(o.ExpectSubject)
	if s.Config.AllowCounter {
		p.increment = &message.Message{Subject: slices.Clone(m.Subject), Header: slices.Clone(m.Header)}
		b.keptBytes += len(m.Header)
	}
	b.parts, b.subjects[string(m.Subject)] = append(b.parts, p), true
	return p
}

// checkAgainstEarlier refuses a condition or a rollup that an earlier part would affect.
func (b *batch) checkAgainstEarlier(subject []byte, o *broker.AppendOptions) error {
	switch later := len(b.parts) > 0; {
	case len(o.ExpectLastID) > 0:
		return errBatchHeader.With(header.ExpectedLastID)
	case o.ExpectLast.Set && later, o.ExpectLastOnSubject.Set && b.subjects[string(first(o.ExpectSubject, subject))]:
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
