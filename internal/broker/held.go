package broker

import (
	"cmp"
	"slices"

	"example.com/tribus/internal/message"
	"example.com/tribus/internal/store/varint"
)

// A held message is durable but in no queue. It lives in its topic's second log, which retention
// never touches, and has a timer that says what becomes of it. Whatever ends it removes it from
// that log, so the first verdict wins.

// hold returns the message's number among those held.
func (a *applier) hold(t *Topic, m message.Message, q Queue, kind timerKind, until int64) Seq {
	r := Record{Message: m, Queue: q, Time: a.now}
	if queues := t.Config().Queues; int(q) >= queues {
		r.Queue = Queue(uint64(t.held.Summary().Last) % uint64(queues))
	}
	t.held.Append(&r)
	a.addTimer(timer{due: until, topic: t.id, kind: kind, seq: r.Seq})
	return r.Seq
}

func (a *applier) holdAppended(t *Topic, r *Record, o *AppendOptions) Seq {
	if o.Staged {
		return a.hold(t, r.Message, r.Queue, dropHeld, o.HoldUntil)
	}
	a.rememberID(t, t.Config().DuplicateWindow, o.ID, 0)
	return a.hold(t, r.Message, r.Queue, releaseHeld, o.HoldUntil)
}

// getHeld returns a held message, valid until the next call.
func (a *applier) getHeld(t *Topic, held Seq) *Record {
	return a.read(t, func() (*Record, error) { return t.heldCursor.Get(held) })
}

func (a *applier) dropHeld(t *Topic, held Seq) {
	if r := a.getHeld(t, held); r != nil {
		t.held.Remove(r)
	}
}

func asReleased(held *Record, o *AppendOptions) Record {
	r := Record{Message: held.Message, Queue: held.Queue}
	if len(o.Header) > 0 {
		r.Header = o.Header
	}
	return r
}

// release moves a held message to its queue.
func (a *applier) release(t *Topic, held *Record, o *AppendOptions, result *Result) {
	t.held.Remove(held)
	r := asReleased(held, o)
	// The listener hears of it after the cursor has moved on.
	if r.Dialect != message.NATS || t.Config().Announce {
		r.Subject, r.Header, r.Body = slices.Clone(r.Subject), slices.Clone(r.Header), slices.Clone(r.Body)
	}
	a.store(t, &r, o, result)
}

// releaseDue reports whether the timer is done with. A message that the topic cannot take yet was
// acknowledged all the same, so it stays held.
func (a *applier) releaseDue(t *Topic, held Seq) bool {
	r := a.getHeld(t, held)
	if r == nil {
		return !t.held.Has(held)
	}
	if t.Config().Sealed || a.checkRoom(t, r, NoRollup, usage{}) != nil {
		return false
	}
	a.release(t, r, &noOptions, new(Result))
	return true
}

// Staged names a message that was appended with AppendOptions.Staged, and the options with which it
// is to be stored.
type Staged struct {
	Held    Seq
	Options AppendOptions
}

// ReleaseStaged stores staged messages at consecutive sequences, or else drops them all. Each one's
// conditions are checked against the topic as it was before the first. The result is the last one's.
func (b *Batch) ReleaseStaged(t *Topic, messages []Staged) {
	for i := range messages {
		if err := messages[i].Options.validate(); err != nil {
			b.refuse(err)
			return
		}
	}
	p := b.beginFor(t, opReleaseStaged)
	p.data = varint.Append(p.data, len(messages))
	for i := range messages {
		p.data = appendOptions(varint.Append(p.data, messages[i].Held), &messages[i].Options)
	}
}

func (a *applier) applyReleaseStaged(t *Topic) {
	messages := make([]Staged, a.in.Count())
	for i := range messages {
		m := &messages[i]
		m.Held = Seq(a.in.Uint())
		m.Options = *readOptions(&a.in, &m.Options)
	}
	result := a.resultFor(t)
	if result == nil {
		return
	}
	err := a.checkStaged(t, messages)
	for i := range messages {
		if m := &messages[i]; err != nil {
			a.dropHeld(t, m.Held)
		} else if r := a.getHeld(t, m.Held); r != nil {
			a.release(t, r, &m.Options, result)
		}
	}
	result.Err = err
}

func (a *applier) checkStaged(t *Topic, messages []Staged) error {
	config := t.Config()
	if config.Sealed {
		return ErrSealed
	}
	ahead := usage{staged: true}
	onSubject, ids := map[string]uint64{}, map[string]bool{}
	for i := range messages {
		r, o := a.getHeld(t, messages[i].Held), &messages[i].Options
		if r == nil {
			return ErrNoMessage
		}
		if _, seen := a.earlierWithID(t, config.DuplicateWindow, o.ID); seen || len(o.ID) > 0 && ids[string(o.ID)] {
			return ErrDuplicate
		}
		if o.Seq != 0 {
			return invalid("a staged message cannot choose its sequence")
		}
		if err := cmp.Or(a.checkConditions(t, r.Subject, o), t.checkLastID(o)); err != nil {
			return err
		}
		ahead.onSubject = onSubject[string(r.Subject)]
		released := asReleased(r, o)
		if err := a.checkRoom(t, &released, o.Rollup, ahead); err != nil {
			return err
		}
		ids[string(o.ID)] = true
		onSubject[string(r.Subject)]++
		ahead.messages++
		ahead.bytes += t.log.SizeOf(&released)
	}
	return nil
}
