package broker

import (
	"cmp"

	"example.com/tribus/internal/store/varint"
)

// Staged names a message that is held UntilReleased, and the options with which it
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
		if r == nil || viewHeld(r).Hold != UntilReleased {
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
