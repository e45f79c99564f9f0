package broker

import (
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"example.com/tribus/internal/store/varint"
)

// A consumer's answers. One for a message that is already done with succeeds, and does nothing.

// ackRun is an ack command that can grow while the acks that follow are for consecutive messages.
type ackRun struct {
	group *Group
	next  Seq
	count uint32
}

// refusesAnswer keeps an answer that is meant for an earlier group of the same name from ending a
// message that this one has not handed out. Only the leader can tell.
func (b *Batch) refusesAnswer(g *Group, seq Seq) bool {
	refused := seq == 0 || uint64(seq) > g.deliveredThrough.Load() && g.topic.Leads()
	if refused {
		b.refuse(ErrNotDelivered)
	}
	return refused
}

// Ack says that a message is done with.
func (b *Batch) Ack(g *Group, seq Seq) {
	if b.refusesAnswer(g, seq) {
		return
	}
	p := b.partFor(g.topic.shard, g.journaled())
	if p.acks.group == g && p.acks.next == seq {
		b.expect(p)
	} else {
		p = b.beginForGroup(g, opAck)
		p.data = varint.AppendBytes(varint.Append(p.data, seq), "\x00\x00\x00\x00")
		p.acks = ackRun{group: g}
	}
	p.acks.next = seq + 1
	p.acks.count++
	binary.LittleEndian.PutUint32(p.data[len(p.data)-4:], p.acks.count)
}

// Nak hands a message back, to be delivered again after a delay.
func (b *Batch) Nak(g *Group, seq Seq, delay time.Duration) {
	if b.refusesAnswer(g, seq) {
		return
	}
	p := b.beginForGroup(g, opNak)
	p.data = varint.Append(varint.Append(p.data, seq), max(delay, 0))
	if delay <= 0 {
		b.handsBack(g)
	}
}

// HandBack is Nak with no delay for a message that was never tried, so its attempt is not counted.
func (b *Batch) HandBack(g *Group, seq Seq) {
	if !b.refusesAnswer(g, seq) {
		p := b.beginForGroup(g, opHandBack)
		p.data = varint.Append(p.data, seq)
		b.handsBack(g)
	}
}

// NakAll hands back every message that is in flight.
func (b *Batch) NakAll(g *Group) {
	b.beginForGroup(g, opNakAll)
	b.handsBack(g)
}

func (b *Batch) handsBack(g *Group) {
	if !slices.Contains(b.naks, g) {
		b.naks = append(b.naks, g)
	}
}

// Extend starts a message's lease again.
func (b *Batch) Extend(g *Group, seq Seq) { b.ExtendBy(g, seq, 0) }

// ExtendBy is Extend with a length that, unless zero, replaces the group's. The result's Count is zero
// if the message was not in flight.
func (b *Batch) ExtendBy(g *Group, seq Seq, length time.Duration) {
	if !b.refusesAnswer(g, seq) {
		p := b.beginForGroup(g, opExtend)
		p.data = varint.Append(varint.Append(p.data, seq), max(length, 0))
	}
}

// maxReasonBytes is where the reason for terminating a message is cut off.
const maxReasonBytes = 1024

// Terminate is Ack for a message that failed: it goes to the group's dead-letter topic, if there is
// one. The result's Count is zero if the message was not in flight.
func (b *Batch) Terminate(g *Group, seq Seq, reason string) {
	if !b.refusesAnswer(g, seq) {
		p := b.beginForGroup(g, opTerminate)
		p.data = varint.AppendBytes(varint.Append(p.data, seq), reason[:min(len(reason), maxReasonBytes)])
	}
}

// inFlightLease ends the reading of an answer, and returns the lease that it is about, if there is one.
func (a *applier) inFlightLease(g *Group, seq Seq) (*lease, *Result) {
	result := a.resultForGroup(g)
	if result == nil {
		return nil, nil
	}
	if seq >= g.next && !a.leaseThrough(g, seq) && g.topic.log.Has(seq) && g.Config().Acks != AckNone {
		result.Err = ErrNotDelivered
	}
	l := g.leases.find(seq)
	if l != nil && l.attempts == 0 {
		l, result.Err = nil, ErrNotDelivered
	}
	return l, result
}

func (a *applier) applyAcks(g *Group) {
	first, count := Seq(a.in.Uint()), a.in.Bytes()
	if len(count) != 4 {
		panic(halt{varint.ErrMalformed})
	}
	for i := range Seq(binary.LittleEndian.Uint32(count)) {
		seq := first + i
		l, result := a.inFlightLease(g, seq)
		if l != nil {
			if l.answered = l.follows; !l.answered {
				g.leases.end(l)
			}
			a.consumed(g, seq)
		}
		if result != nil && result.Err == nil {
			if l == nil {
				a.ackLate(g, seq)
			}
			a.ackEarlier(g, seq)
		}
	}
}

// ackLate removes a message that was finished after its group gave up on it, as a timely ack would have.
func (a *applier) ackLate(g *Group, seq Seq) {
	t := g.topic
	if t.Config().Retention == UntilLimits || g.volatile || !t.log.Has(seq) {
		return
	}
	if r := a.get(t, seq); r != nil && g.selects(seq, r.Subject) && !t.groups.anyNeeds(seq, r.Subject) {
		a.remove(t, r)
	}
}

// ackEarlier ends the leases below a message that is done with, if the group's acks are cumulative.
func (a *applier) ackEarlier(g *Group, seq Seq) {
	if g.Config().Acks != AckThrough {
		return
	}
	for l := g.leases.first(); l != nil && l.seq < seq; l = g.leases.first() {
		earlier := l.seq
		g.leases.end(l)
		a.consumed(g, earlier)
	}
}

func (a *applier) applyNak(g *Group) {
	seq, delay := Seq(a.in.Uint()), time.Duration(a.in.Int())
	if l, _ := a.inFlightLease(g, seq); l != nil {
		g.leases.setDeadline(l, after(a.now, delay))
	}
}

func (a *applier) applyHandBack(g *Group) {
	if l, _ := a.inFlightLease(g, Seq(a.in.Uint())); l != nil {
		g.leases.setAttempts(l, l.attempts-1, a.now)
	}
}

func (a *applier) applyNakAll(g *Group) {
	if a.resultForGroup(g) == nil {
		return
	}
	for l := range g.leases.all {
		if l.attempts > 0 {
			g.leases.setDeadline(l, a.now)
		}
	}
}

func (a *applier) applyExtend(g *Group) {
	seq, length := Seq(a.in.Uint()), time.Duration(a.in.Int())
	if l, result := a.inFlightLease(g, seq); l != nil {
		g.leases.setDeadline(l, after(a.now, cmp.Or(length, g.Config().leaseLength(l.attempts))))
		result.Count = uint64(l.attempts)
	}
}

func (a *applier) applyTerminate(g *Group) {
	seq, reason := Seq(a.in.Uint()), string(a.in.Bytes())
	l, result := a.inFlightLease(g, seq)
	if l == nil {
		if result != nil && result.Err == nil {
			a.ackLate(g, seq)
		}
		return
	}
	if result.Err = a.deadLetter(g, seq, l.attempts, cmp.Or(reason, ReasonTerminated)); result.Err != nil {
		return
	}
	result.Count = uint64(l.attempts)
	g.leases.end(l)
	a.consumed(g, seq)
	a.ackEarlier(g, seq)
}
