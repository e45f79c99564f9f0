package broker

import (
	"sync/atomic"

	"example.com/tribus/internal/store/segment"
	"example.com/tribus/internal/turn"
)

// Group shares a topic's messages among whoever calls Take, and hands each out again until it is
// acknowledged. Any goroutine may use it.
//
// Its progress is journaled, and changed only by apply. Its dispatch runs ahead of that by the first
// deliveries that are on their way to the journal, and starts again from it after a restart or
// an election.
type Group struct {
	topic   *Topic
	id      groupID
	name    GroupName
	created int64
	start   Start
	// volatile groups have no part in anything that is journaled.
	volatile bool
	config   atomic.Pointer[GroupConfig]
	deleted  atomic.Bool

	// deliveredThrough is not below any sequence that a consumer may hold.
	deliveredThrough atomic.Uint64
	// naksInFlight counts submitted batches that hand a message back, which goes before new ones.
	naksInFlight atomic.Int32

	// taking lets one Take run at a time, and guards cursor. It is taken before the shard's mutex.
	taking turn.Lock
	cursor segment.Cursor

	// The shard's mutex guards the rest.
	progress
	// generation rises when the group's place or selection changes. What Take decided before is then void.
	generation uint64
	// refiltered means that the filter changed while there were leases, so it may not select them.
	refiltered bool

	dispatch dispatch
	waiters  waiters
	alarm    alarm
	poked    bool
	// What the next checkpoint must record.
	changed, configChanged bool
}

type progress struct {
	// next is above every message that has been leased.
	next          Seq
	lastDelivered Seq
	deliveries    uint64
	leases        leases
}

type dispatch struct {
	next       Seq
	deliveries uint64
	// recovered is the topic's last sequence at start: a message up to there may have been handed out
	// with no record of it.
	recovered Seq
	// granted is how a grant's leases get to the Take that waits for them.
	granted []grant

	// remaining counts the selected messages from next on, if counted. Apply keeps it up to date. A group
	// that selects everything needs no count of its own.
	remaining int64
	counted   bool
	// epoch rises whenever the count, or the cursor, must start again.
	epoch, cursorEpoch int
	// nothingBelow is a sequence below which the cursor will find nothing.
	nothingBelow Seq
	// While a Take is reading, it alone can tell whether a removed message was handed out first.
	reading bool
	removed []Seq
}

// Topic returns the group's topic.
func (g *Group) Topic() *Topic { return g.topic }

// Config returns the group's settings, which must not be changed. An update gives a new pointer.
func (g *Group) Config() *GroupConfig { return g.config.Load() }

// Created returns when the group was made, in Unix nanoseconds.
func (g *Group) Created() int64 { return g.created }

// Deleted reports whether the group, or its topic, is gone.
func (g *Group) Deleted() bool { return g.deleted.Load() }

func (g *Group) journaled() bool { return !g.volatile && !g.topic.shard.volatile() }

func (g *Group) selectsAll() bool { return len(g.Config().Filter) == 0 && g.start.Earlier == nil }

// reach returns a filter that selects every message which the group may need.
func (g *Group) reach() Filter {
	if g.refiltered || g.start.Earlier != nil {
		return nil
	}
	return g.Config().Filter
}

func (g *Group) selects(seq Seq, subject []byte) bool {
	if seq < g.start.Seq {
		return g.start.Earlier != nil && g.start.Earlier.Contains(uint64(seq))
	}
	return g.Config().Filter.Matches(subject)
}

// needs reports whether the group has yet to finish with a message.
func (g *Group) needs(seq Seq, subject []byte) bool {
	if seq >= g.next {
		return g.selects(seq, subject)
	}
	l := g.leases.find(seq)
	return l != nil && !l.answered
}

// floor is a sequence below which the group needs nothing.
func (g *Group) floor() Seq {
	if l := g.leases.first(); l != nil {
		return l.seq
	}
	return g.next
}

// resume needs the shard's mutex held.
func (g *Group) resume() {
	g.restartDispatch()
	g.dispatch.recovered = g.topic.log.Summary().Last
	g.deliveredThrough.Store(uint64(g.dispatch.recovered))
	g.leases.refresh()
	g.armTimer()
}

// basis is what a Take's decisions rest on. Another node can change it while the Take is reading.
type basis struct{ term, generation uint64 }

func (g *Group) basis() basis { return basis{g.topic.shard.leadingTerm.Load(), g.generation} }

// restartDispatch must follow each change of basis.
func (g *Group) restartDispatch() {
	g.dispatch = dispatch{epoch: g.dispatch.epoch, recovered: g.dispatch.recovered}
	g.catchUp()
}

// catchUp moves dispatch on, if progress has passed it. That happens at start, and when a consumer
// answers for a message that it got before then.
func (g *Group) catchUp() {
	d := &g.dispatch
	d.deliveries = max(d.deliveries, g.deliveries)
	if d.next < g.next {
		d.next = g.next
		d.recount()
	}
}

func (d *dispatch) recount() {
	d.counted, d.nothingBelow = false, 0
	d.epoch++
}

func (g *Group) inFlight() int {
	if g.Config().Acks == AckNone {
		return 0
	}
	if !g.topic.shard.leads() {
		return g.leases.inFlight()
	}
	return g.leases.inFlight() + int(g.dispatch.deliveries-min(g.dispatch.deliveries, g.deliveries))
}

// maxParked is how far an ordered group looks past keys that are busy.
const maxParked = 4096

// room returns how many more messages the group may take from its topic.
func (g *Group) room() int {
	if g.Config().ordered() {
		return maxParked - g.leases.parked
	}
	return g.leases.maxInFlight - g.inFlight()
}

// ready reports whether Take may find something.
func (g *Group) ready() bool {
	if g.Deleted() || !g.servable() {
		return g.Deleted()
	}
	if g.leases.dueAt != never && g.leases.dueAt <= now() {
		return true
	}
	if g.room() <= 0 {
		return false
	}
	if d := &g.dispatch; !g.selectsAll() {
		return !d.counted || d.remaining > 0
	}
	_, found := g.topic.log.Next(g.dispatch.next)
	return found
}

// Notify calls wake once, when Take may find something or the group is deleted: before Notify
// returns, if that is so already, and otherwise under the rules for Submit's done. A wake that is
// already on its way may still come after stop.
func (g *Group) Notify(wake func()) (stop func()) {
	s := g.topic.shard
	s.mu.Lock()
	stop = g.waiters.add(s, g.ready, wake)
	s.mu.Lock()
	defer s.mu.Unlock()
	g.armTimer()
	return stop
}

// armTimer needs the shard's mutex held.
func (g *Group) armTimer() {
	at := int64(never)
	if g.topic.shard.leads() {
		at = g.leases.spentAt
	}
	if len(g.waiters) > 0 && g.servable() {
		at = min(at, g.leases.dueAt)
	}
	if g.Deleted() {
		g.alarm.stop()
	} else if g.alarm.wants(at) {
		g.alarm.set(g.topic.broker, at, g.ring)
	}
}

// ring wakes those who wait for a lease to run out, and gives up on what has no attempt left.
func (g *Group) ring() {
	s := g.topic.shard
	s.mu.Lock()
	g.alarm.at = 0
	g.leases.refresh()
	woken := g.waiters.takeReady(nil)
	term := s.leadingTerm.Load()
	giveUp := term != 0 && g.leases.spentAt <= now()
	if giveUp {
		// Applying the grant works it out again.
		g.leases.spentAt = never
	}
	g.armTimer()
	s.mu.Unlock()

	for _, wake := range woken {
		wake()
	}
	if giveUp {
		batch := g.topic.broker.NewBatch()
		batch.grant(g, term, 0)
		batch.Submit(nil)
	}
}
