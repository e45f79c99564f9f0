package broker

import (
	"slices"
	"time"

	"example.com/tribus/internal/message"
	"example.com/tribus/internal/store/segment"
)

type span = segment.Span

// maxExpiredAtOnce bounds the pause that one expire command causes. The rest go with the next.
const maxExpiredAtOnce = 1 << 19

// holdup is a message that a topic's default limits would remove, and a group that has yet to consume it.
type holdup struct {
	group  GroupName
	record Record
}

// holder returns a lasting group that has yet to consume a message. Its header and body are not needed.
func (t *Topic) holder(r *Record) (GroupName, bool) {
	for _, g := range t.groups.lasting {
		if g.needs(r.Seq, r.Subject) {
			return g.name, true
		}
	}
	for name, offsets := range t.offsets {
		if offsets.firstWanted(t, r.Queue) <= r.Offset {
			return name, true
		}
	}
	return GroupName{}, false
}

// holdsBack reports whether limits must leave the oldest message r alone, and notes for whom.
func (t *Topic) holdsBack(r *Record) bool {
	if !t.Config().KeepUnconsumed {
		return false
	}
	name, held := t.holder(r)
	if h := t.heldBack.Load(); held && (h == nil || h.record.Seq != r.Seq) {
		t.heldBack.Store(&holdup{name, Record{Message: message.Message{Subject: slices.Clone(r.Subject)}, Seq: r.Seq, Queue: r.Queue, Offset: r.Offset}})
	}
	return held
}

// stillHeldBack reports whether the message that last stopped the limits still would.
func (t *Topic) stillHeldBack() bool {
	h := t.heldBack.Load()
	if h == nil {
		return false
	}
	if t.Config().KeepUnconsumed && t.log.Has(h.record.Seq) {
		if name, held := t.holder(&h.record); held {
			if name != h.group {
				t.heldBack.Store(&holdup{name, h.record})
			}
			return true
		}
	}
	t.heldBack.Store(nil)
	return false
}

func (t *Topic) holdsBackSpan(s span) bool {
	if !t.Config().KeepUnconsumed {
		return false
	}
	for _, offsets := range t.offsets {
		for q, end := range s.Ends {
			if offsets.firstWanted(t, Queue(q)) < end {
				return true
			}
		}
	}
	return slices.ContainsFunc(t.groups.lasting, func(g *Group) bool { return g.floor() <= s.Last })
}

// trimToSize removes the oldest messages until the topic is within MaxMessages and MaxBytes. One that
// refuses when full keeps what it has, even after its limits are lowered.
func (a *applier) trimToSize(t *Topic) {
	config := t.Config()
	if config.RefuseWhenFull {
		return
	}
	over := func(messages, bytes uint64) bool {
		return config.MaxMessages > 0 && messages > config.MaxMessages || config.MaxBytes > 0 && bytes > config.MaxBytes
	}
	held := t.log.Summary()
	if !over(held.Messages, held.Bytes) || t.stillHeldBack() && t.heldBack.Load().record.Seq == held.First {
		return
	}
	for a.removeOldestSpan(t, func(s span) bool {
		return over(held.Messages-s.Messages+1, held.Bytes-s.Bytes+1) && !t.holdsBackSpan(s)
	}) {
		held = t.log.Summary()
	}
	for ; over(held.Messages, held.Bytes); held = t.log.Summary() {
		r := a.get(t, held.First)
		if r == nil || t.holdsBack(r) {
			return
		}
		a.remove(t, r)
	}
}

// trimSubjects brings every subject within MaxPerSubject, after that limit has fallen.
func (a *applier) trimSubjects(t *Topic) {
	limit := t.Config().MaxPerSubject
	a.mustRead(func() error {
		rows, err := t.subjectRows(nil)
		if err != nil {
			return err
		}
		return rows.Each(func(subject []byte, s subjectState) bool {
			if s.count > limit {
				a.shrinkSubject(t, subject, load(a, t.subjects, subject), limit)
			}
			return true
		})
	})
}

// applyExpire removes what has grown too old, and what limits could not remove while it was held back.
func (a *applier) applyExpire(t *Topic) {
	if a.resultFor(t) == nil {
		return
	}
	t.expiring = false
	a.enforceLimits(t)
}

func (a *applier) enforceLimits(t *Topic) {
	config := t.Config()
	if t.idsExpireAt(config.DuplicateWindow) != never {
		a.rotateIDs(t, config.DuplicateWindow)
	}
	t.heldBack.Store(nil)
	a.trimToSize(t)
	if config.MaxAge > 0 {
		a.trimToAge(t, a.now-int64(config.MaxAge))
	}
}

// trimToAge removes the messages stored at or before a time.
func (a *applier) trimToAge(t *Topic, cutoff int64) {
	budget := uint64(maxExpiredAtOnce)
	if !t.HasAgeless && t.Config().ExpiryMarker == nil {
		before := t.log.Summary().Messages
		removed := func() uint64 { return before - t.log.Summary().Messages }
		for a.removeOldestSpan(t, func(s span) bool {
			return s.LastTime <= cutoff && removed()+s.Messages <= budget && !t.holdsBackSpan(s)
		}) {
		}
		budget -= removed()
	}

	// If a damaged message ends the walk, it is tried again much later.
	t.OldestTime = a.now
	a.each(t, nil, t.AgedBelow, never, func(r *Record) bool {
		if r.Ageless {
			t.AgedBelow = r.Seq + 1
			return true
		}
		if r.Time > cutoff || budget == 0 || t.holdsBack(r) {
			t.OldestTime = r.Time
			return false
		}
		budget--
		a.expire(t, r)
		return true
	})
}

// expire removes a message whose time is up, and leaves a marker if the topic asks for one.
func (a *applier) expire(t *Topic, r *Record) {
	config := t.Config()
	marker := config.ExpiryMarker
	a.remove(t, r)
	if marker == nil || config.Sealed || load(a, t.subjects, r.Subject).Present {
		return
	}
	if !marker.standsIn(r) {
		left := Record{Message: message.Message{Subject: slices.Clone(r.Subject), Header: marker.Header}, Queue: r.Queue}
		a.store(t, &left, &AppendOptions{TTL: marker.TTL}, new(Result))
	}
}

// standsIn reports whether a message already says that its subject is gone.
func (m *ExpiryMarker) standsIn(r *Record) bool {
	for name, value := range r.Headers() {
		if tombstone, listed := m.Tombstones[string(name)]; string(name) == m.Name || listed && tombstone == string(value) {
			return true
		}
	}
	return false
}

// heldBackRecheck is how often a topic that is held back looks whether it still is.
const heldBackRecheck = 10 * time.Second

// armExpiry needs the shard's mutex held.
func (t *Topic) armExpiry() {
	if t.Deleted() || !t.shard.leads() {
		t.expiry.stop()
	} else if at := t.expiresAt(); !t.expiring && t.expiry.wants(at) {
		t.expiry.set(t.broker, at, t.ringExpiry)
	}
}

func (t *Topic) expiresAt() int64 {
	config := t.Config()
	at := t.idsExpireAt(config.DuplicateWindow)
	if t.heldBack.Load() != nil {
		return min(at, after(now(), heldBackRecheck))
	}
	if config.MaxAge == 0 {
		return at
	}
	if held := t.log.Summary(); held.Messages == 0 || t.AgedBelow > held.Last {
		return at
	}
	// Each expiry is a command, so under a steady load they are gathered for a moment.
	gather := max(config.MaxAge/100, 10*time.Millisecond)
	if !config.KeepUnconsumed {
		gather = min(gather, time.Second)
	}
	return min(at, after(after(t.OldestTime, config.MaxAge), gather))
}

func (t *Topic) ringExpiry() {
	t.shard.mu.Lock()
	t.expiry.at = 0
	released := t.heldBack.Load() != nil && !t.stillHeldBack()
	term := t.shard.leadingTerm.Load()
	due := term != 0 && !t.Deleted() && !t.expiring && (released || t.expiresAt() <= now())
	if due {
		t.expiring = true
	}
	t.armExpiry()
	t.shard.mu.Unlock()
	if due {
		batch := t.broker.NewBatch()
		batch.beginFor(t, opExpire).term = term
		batch.Submit(nil)
	}
}
