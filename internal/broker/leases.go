package broker

import (
	"cmp"
	"slices"
)

// lease is a group's hold on a message that is not done with.
type lease struct {
	seq Seq
	// deadline is when the message may be handed out again, unless it follows another.
	deadline int64
	// firstNumber is the number of the message's first delivery.
	firstNumber uint64
	key         uint64
	// attempts is zero while the lease is parked: taken in by an ordered group or handed back, and not yet tried.
	attempts uint32
	// follows is set while an older lease has the same key. Such a lease is in flight only as part of a
	// run, and if it is answered then, it ends when the older ones have.
	follows, answered bool
	ended             bool
}

// leases is a group's leases in order of sequence. It does no I/O and reads no clock.
type leases struct {
	// list[oldest] is the first lease that has not ended. Later ones may have, and go when room is needed.
	list   []lease
	oldest int

	live, parked, redelivered int
	// perKey counts the leases of each key.
	perKey map[uint64]int

	// No lease can be handed out before dueAt, or given up on before spentAt. Either may be too early,
	// since nothing is searched for when a lease ends.
	dueAt, spentAt int64
	// From the group's settings.
	maxAttempts uint32
	maxInFlight int
}

func (ls *leases) configure(c *GroupConfig) {
	ls.maxAttempts, ls.maxInFlight = uint32(min(c.MaxAttempts, 1<<31)), c.inFlightLimit()
	ls.refresh()
}

func (ls *leases) inFlight() int { return ls.live - ls.parked }

func (ls *leases) spent(l *lease) bool { return ls.maxAttempts > 0 && l.attempts >= ls.maxAttempts }

// mayGrant reports whether a lease may be handed out once its deadline has passed.
func (ls *leases) mayGrant(l *lease) bool { return l.attempts > 0 || ls.inFlight() < ls.maxInFlight }

// add takes a lease with a higher sequence than any other. It invalidates pointers to the rest.
func (ls *leases) add(l lease) {
	if len(ls.list) == cap(ls.list) && ls.live <= len(ls.list)/2 {
		ls.list, ls.oldest = slices.DeleteFunc(ls.list, func(l lease) bool { return l.ended }), 0
	}
	if l.key != 0 {
		if ls.perKey == nil {
			ls.perKey = map[uint64]int{}
		}
		ls.perKey[l.key]++
		l.follows = ls.perKey[l.key] > 1
	}
	ls.list = append(ls.list, l)
	ls.live++
	ls.count(&l, 1)
	ls.note(&l)
}

func (ls *leases) count(l *lease, n int) {
	if l.attempts == 0 {
		ls.parked += n
	} else if l.attempts > 1 {
		ls.redelivered += n
	}
}

func (ls *leases) note(l *lease) {
	if l.follows {
		return
	}
	if ls.spent(l) {
		ls.spentAt = min(ls.spentAt, l.deadline)
	} else if ls.mayGrant(l) {
		ls.dueAt = min(ls.dueAt, l.deadline)
	}
}

// refresh makes dueAt and spentAt exact.
func (ls *leases) refresh() {
	ls.dueAt, ls.spentAt = never, never
	for l := range ls.all {
		ls.note(l)
	}
}

// anyDue reports whether a lease can be handed out at a time. It stops at the first, so that working
// through many that are due does not look at all of them each time.
func (ls *leases) anyDue(at int64) bool {
	if ls.dueAt > at {
		return false
	}
	for l := range ls.all {
		if l.deadline <= at && !l.follows && !ls.spent(l) && ls.mayGrant(l) {
			return true
		}
	}
	ls.refresh()
	return false
}

// all yields the leases in order. They may be ended on the way.
func (ls *leases) all(yield func(*lease) bool) {
	for i := ls.oldest; i < len(ls.list); i++ {
		if l := &ls.list[i]; !l.ended && !yield(l) {
			return
		}
	}
}

func (ls *leases) first() *lease {
	if ls.live == 0 {
		return nil
	}
	return &ls.list[ls.oldest]
}

func (ls *leases) position(seq Seq) (int, bool) {
	list := ls.list[ls.oldest:]
	// Without a filter, sequences are consecutive.
	if len(list) > 0 {
		if i := seq - list[0].seq; i < Seq(len(list)) && list[i].seq == seq {
			return ls.oldest + int(i), true
		}
	}
	i, found := slices.BinarySearchFunc(list, seq, func(l lease, seq Seq) int { return cmp.Compare(l.seq, seq) })
	return ls.oldest + i, found
}

func (ls *leases) find(seq Seq) *lease {
	if i, found := ls.position(seq); found && !ls.list[i].ended {
		return &ls.list[i]
	}
	return nil
}

func (ls *leases) setDeadline(l *lease, deadline int64) {
	l.deadline = deadline
	ls.note(l)
}

func (ls *leases) setAttempts(l *lease, attempts uint32, deadline int64) {
	ls.count(l, -1)
	l.attempts = attempts
	ls.count(l, 1)
	ls.setDeadline(l, deadline)
}

func (ls *leases) end(l *lease) {
	for {
		l.ended = true
		ls.live--
		ls.count(l, -1)
		if l = ls.passKeyOn(l); l == nil || !l.answered {
			break
		}
	}
	if l != nil {
		ls.note(l)
	}
	if ls.parked > 0 {
		ls.dueAt = 0
	}
	for ls.oldest < len(ls.list) && ls.list[ls.oldest].ended {
		ls.oldest++
	}
	if ls.live == 0 {
		ls.list, ls.oldest, ls.dueAt, ls.spentAt = ls.list[:0], 0, never, never
	}
}

// passKeyOn returns the lease that is now the oldest of its key, if that has changed.
func (ls *leases) passKeyOn(from *lease) *lease {
	if from.key == 0 {
		return nil
	}
	if ls.perKey[from.key]--; ls.perKey[from.key] == 0 {
		delete(ls.perKey, from.key)
		return nil
	}
	if from.follows {
		return nil
	}
	i, _ := ls.position(from.seq)
	for i++; ; i++ {
		if l := &ls.list[i]; l.key == from.key && !l.ended {
			l.follows = false
			return l
		}
	}
}

// shrink gives back the memory of a group that has nothing in flight.
func (ls *leases) shrink() {
	if ls.live == 0 {
		ls.list, ls.perKey = nil, nil
	}
}
