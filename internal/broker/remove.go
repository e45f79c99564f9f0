package broker

import (
	"cmp"

	"slices"

	"example.com/tribus/internal/store/varint"
	"example.com/tribus/internal/subject"
)

// Remove deletes one message. With erase, its segment is also rewritten without it, soon after.
func (b *Batch) Remove(t *Topic, seq Seq, erase bool) {
	p := b.beginFor(t, opRemove)
	p.data = varint.AppendBool(varint.Append(p.data, seq), erase)
}

func (a *applier) applyRemove(t *Topic) {
	seq, erase := Seq(a.in.Uint()), a.in.Bool()
	result := a.resultFor(t)
	if result == nil {
		return
	}
	r := a.get(t, seq)
	if r == nil {
		result.Err = cmp.Or(a.damage, ErrNoMessage)
		return
	}
	a.remove(t, r)
	if erase {
		t.log.Erase(seq)
		a.broker.checkpoints.request()
	}
}

// Purge says which messages to delete: those that Filter selects, but only below Below and not the
// newest Keep of them, where these are not zero.
type Purge struct {
	Filter Filter
	Below  Seq
	Keep   uint64
}

// Purge deletes messages. Its result's Count says how many, even if it stopped with an error at one
// that is damaged.
func (b *Batch) Purge(t *Topic, what Purge) {
	if err := validatePatterns(what.Filter); err != nil {
		b.refuse(err)
		return
	}
	p := b.beginFor(t, opPurge)
	p.data = varint.AppendBytes(p.data, mustJSON(what))
}

func (a *applier) applyPurge(t *Topic) {
	var what Purge
	a.readJSON(&what)
	result := a.resultFor(t)
	if result == nil {
		return
	}
	below := what.Below
	if below == 0 {
		below = never
	}
	if what.Keep > 0 {
		var kept Seq
		if result.Err = a.retry(t, func() (err error) {
			kept, err = t.log.View(0, never).FromEnd(what.Filter, what.Keep)
			return err
		}); kept == 0 {
			return
		}
		below = min(below, kept)
	}
	a.damage = nil
	result.Count = a.purge(t, what.Filter, below)
	result.Err = a.damage
	a.passOverPurged(t, what)
}

// passOverPurged moves LastDelivered past a purge, in each group that it concerns.
func (a *applier) passOverPurged(t *Topic, what Purge) {
	summary := t.log.Summary()
	for _, g := range t.groups.byID {
		filter := g.Config().Filter
		overlaps, covered := len(filter) == 0 || len(what.Filter) == 0, len(filter) > 0
		for _, own := range filter {
			overlaps = overlaps || slices.ContainsFunc(what.Filter, func(p string) bool { return subject.Overlap(p, own) })
			covered = covered && slices.ContainsFunc(what.Filter, func(p string) bool { return subject.Covers(p, own) })
		}
		through := summary.First - 1
		if covered && what.Below == 0 && what.Keep == 0 {
			through = summary.Last
		}
		if overlaps && through >= g.next && through > g.lastDelivered {
			g.lastDelivered = through
			a.changeGroup(g)
		}
	}
}

// purge removes the messages below a sequence that a filter selects, and returns how many.
func (a *applier) purge(t *Topic, f Filter, below Seq) uint64 {
	before := t.log.Summary()
	if len(f) == 0 && below > before.Last {
		a.clear(t)
		return before.Messages
	}
	if len(f) == 0 {
		for a.removeOldestSpan(t, func(s span) bool { return s.Last < below }) {
		}
	}
	var first, last Seq
	a.mustRead(func() (err error) { first, last, err = t.bounds(f); return err })
	a.each(t, f, first, min(last, below-1), func(r *Record) bool {
		a.remove(t, r)
		return true
	})
	return before.Messages - t.log.Summary().Messages
}

func (a *applier) clear(t *Topic) {
	t.log.Clear()
	t.subjects.Clear()
	t.Subjects = 0
	a.removedOldest(t)
}

// remove takes a message that was just read out of its topic and groups.
func (a *applier) remove(t *Topic, r *Record) {
	if t.log.Remove(r) {
		a.removed(t, r.Seq, r.Subject, load(a, t.subjects, r.Subject))
	}
}

func (a *applier) removed(t *Topic, seq Seq, subject []byte, e *subjectEntry) {
	t.removeFromSubject(e, seq, 1)
	a.discountForGroups(t, seq, subject)
}

// shrinkSubject removes a subject's oldest messages until keep are left.
func (a *applier) shrinkSubject(t *Topic, subject []byte, e *subjectEntry, keep uint64) {
	for e.Value.count > keep {
		oldest, ok := a.oldestOnSubject(t, subject, e)
		if !ok {
			return
		}
		if !t.log.RemoveUnread(oldest.seq, oldest.size) {
			panic("broker: a subject lists a message that is gone")
		}
		a.removed(t, oldest.seq, subject, e)
	}
}

// removeOldestSpan removes many of the oldest messages without reading them, if expendable allows
// it. That takes a topic with one subject, since otherwise each subject's count must fall.
func (a *applier) removeOldestSpan(t *Topic, expendable func(span) bool) bool {
	if t.Subjects != 1 {
		return false
	}
	s, ok := t.log.OldestSpan()
	if !ok || !expendable(s) {
		return false
	}
	// The newest message is the likeliest to be readable when the oldest are damaged.
	r := a.get(t, t.log.Summary().Last)
	if r == nil {
		r = a.get(t, t.log.Summary().First)
	}
	if r == nil {
		return false
	}
	e := load(a, t.subjects, r.Subject)
	e.Value.oldest = nil
	t.log.RemoveOldestSpan()
	t.removeFromSubject(e, s.Last, s.Messages)
	a.removedOldest(t)
	return true
}
