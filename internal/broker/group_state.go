package broker

import (
	"errors"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"example.com/tribus/internal/store/segment"
)

// GroupState is how far a group has come.
type GroupState struct {
	// Deliveries counts every delivery, repeats included.
	Deliveries uint64
	// LastDelivered is the highest sequence handed out or passed over by a purge, or zero. Next is above
	// all that were handed out.
	LastDelivered, Next Seq
	// OldestInFlight is the lowest sequence that awaits an ack, or zero. OldestNumber is the number of
	// its first delivery.
	OldestInFlight Seq
	OldestNumber   uint64
	// InFlight counts the messages that await an ack, and Redelivered those of them that were repeated.
	InFlight, Redelivered int
	// Remaining counts the messages that have yet to be handed out for the first time.
	Remaining uint64
}

// State returns how far the group has come. It may wait for a Take, a sync or a read, so the rules for
// Submit's done forbid it.
func (g *Group) State() (GroupState, error) {
	var state GroupState
	err := g.inspect(func() {
		state = GroupState{
			Deliveries: g.deliveries, LastDelivered: g.lastDelivered, Next: g.next,
			InFlight: g.leases.inFlight(), Redelivered: g.leases.redelivered, Remaining: g.remaining(),
		}
		for l := range g.leases.all {
			if l.attempts > 0 {
				state.OldestInFlight, state.OldestNumber = l.seq, l.firstNumber
				break
			}
		}
	})
	return state, err
}

// Position returns the start of a group that would have the same messages left to finish as this
// one. It may wait as State does.
func (g *Group) Position() (Start, error) {
	var start Start
	err := g.inspect(func() {
		start = Start{Seq: max(g.next, g.start.Seq), Earlier: roaring64.New(), Deliveries: g.deliveries}
		if g.start.Earlier != nil {
			start.Earlier = g.start.Earlier.Clone()
			start.Earlier.RemoveRange(0, uint64(g.next))
		}
		for l := range g.leases.all {
			start.Earlier.Add(uint64(l.seq))
		}
	})
	return start, err
}

// inspect calls look with the shard's mutex held, once every delivery is recorded and counted.
func (g *Group) inspect(look func()) error {
	g.taking.Lock()
	defer g.taking.Unlock()
	s := g.topic.shard
	s.mu.Lock()
	unrecorded := g.dispatch.next > g.next
	s.mu.Unlock()
	if unrecorded {
		g.topic.broker.Sync()
	}
	if err := g.lockCounted(); err != nil {
		return err
	}
	defer s.mu.Unlock()
	look()
	return nil
}

// remaining needs lockCounted.
func (g *Group) remaining() uint64 {
	if g.selectsAll() {
		return g.topic.log.CountFrom(g.dispatch.next) + uint64(g.leases.parked)
	}
	return uint64(max(g.dispatch.remaining, 0)) + uint64(g.leases.parked)
}

// lockCounted takes the shard's mutex, unless it fails, with the count of remaining messages exact.
// The caller holds taking.
//
// Counting may read the disk, so it is done without the mutex on a view of the topic. Apply meanwhile
// counts what comes and goes, from zero, and the two are added.
func (g *Group) lockCounted() error {
	s, d := g.topic.shard, &g.dispatch
	s.mu.Lock()
	for {
		if g.Deleted() {
			s.mu.Unlock()
			return ErrGroupNotFound
		}
		if g.catchUp(); d.counted || g.selectsAll() {
			return nil
		}
		count, epoch := g.counter(), d.epoch
		d.remaining = 0
		s.mu.Unlock()
		n, err := count()
		if err != nil && !errors.Is(err, segment.ErrMoved) {
			return err
		}
		s.mu.Lock()
		if err == nil && epoch == d.epoch {
			d.remaining += int64(n)
			d.counted = true
		}
	}
}

func (g *Group) counter() func() (uint64, error) {
	t, from, filter := g.topic, g.dispatch.next, g.Config().Filter
	countLater := t.counter(filter, max(from, g.start.Seq))
	if from >= g.start.Seq {
		// A subject's row says where its messages begin, which spares the cursor a search.
		if first, _, err := t.bounds(filter); err == nil {
			g.dispatch.nothingBelow = first
		}
		return countLater
	}
	view, start := t.log.View(from, g.start.Seq-1), g.start
	return func() (uint64, error) {
		n, err := countLater()
		for earlier := start.Earlier.Iterator(); earlier.HasNext(); {
			if view.Has(Seq(earlier.Next())) {
				n++
			}
		}
		return n, err
	}
}
