package consumer

import (
	"container/list"
	"iter"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/router"
)

// minPullHeartbeat keeps a pull from making its consumer do nothing but send heartbeats.
const minPullHeartbeat = time.Millisecond

// pulls is the audience of a pull consumer.
type pulls struct {
	*consumer
	// queue holds *pull, by priority and then in the order of their turns for a message.
	queue list.List
	pin   pin
	// inFlight is the group's count, kept up to date through a Take.
	inFlight int
	// congested is whether this turn found a pull whose connection has no room.
	congested bool
}

// waiting yields the pulls in order. The one yielded may be removed.
func (ps *pulls) waiting() iter.Seq2[*list.Element, *pull] {
	return func(yield func(*list.Element, *pull) bool) {
		for e, next := ps.queue.Front(), (*list.Element)(nil); e != nil; e = next {
			if next = e.Next(); !yield(e, e.Value.(*pull)) {
				return
			}
		}
	}
}

func (ps *pulls) attended() bool { return ps.queue.Len() > 0 }

func (ps *pulls) prepare() {
	ps.congested = false
	ps.expirePin()
	ps.prune()
	for _, p := range ps.arrivals.take(false) {
		ps.lastActive = ps.now
		if refusal := ps.refusal(p); refusal != "" {
			p.turnAway(ps.out, ps.key, refusal)
		} else if ps.queue.Len() < ps.config.Load().MaxWaiting {
			ps.requeue(ps.queue.PushBack(p))
		} else if p.Heartbeat <= 0 {
			p.turnAway(ps.out, ps.key, statusTooManyWaiting)
		} else {
			// A client that expects heartbeats would ask again at once. It learns from their absence.
			p.reportEnd(ps.out, ps.key, "")
		}
	}
}

// prune drops the pulls that have expired, and those that nobody listens for any more.
func (ps *pulls) prune() {
	for e, p := range ps.waiting() {
		if !p.deadline.IsZero() && !ps.now.Before(p.deadline) {
			ps.lastActive = ps.now
			ps.finish(e, statusTimeout)
		} else if !ps.service.router.HasInterest(p.inbox) {
			ps.drop(e)
		}
	}
}

// refusal returns why a pull that has just arrived will not wait, if it will not.
func (ps *pulls) refusal(p *pull) status {
	if !ps.presentPin(p) {
		return statusPinMismatch
	}
	if !p.NoWait {
		return ""
	}
	o, err := ps.outlook()
	available := o.Remaining + o.Due
	switch {
	case err != nil:
	case available == 0 && p.deadline.IsZero():
		return statusNoMessages
	case available > 0 && available < ps.promised():
		return statusRequestsPending
	}
	return ""
}

// promised returns how many messages the waiting pulls have yet to get.
func (ps *pulls) promised() (n uint64) {
	for _, p := range ps.waiting() {
		n += uint64(min(max(p.Batch, 0), 1<<31-1))
	}
	return n
}

// requeue puts a pull behind the others of its priority.
func (ps *pulls) requeue(e *list.Element) {
	priority, last := e.Value.(*pull).Priority, ps.queue.Back()
	for last != nil && (last == e || last.Value.(*pull).Priority > priority) {
		last = last.Prev()
	}
	if last == nil {
		ps.queue.MoveToFront(e)
	} else {
		ps.queue.MoveAfter(e, last)
	}
}

func (ps *pulls) finish(e *list.Element, s status) {
	p := e.Value.(*pull)
	ps.out.Send(s.message(p.inbox, p.shortfall()...))
	ps.drop(e)
}

// drop ends a pull without a word to its client.
func (ps *pulls) drop(e *list.Element) { ps.queue.Remove(e).(*pull).reportEnd(ps.out, ps.key, "") }

func (ps *pulls) demand(o *broker.Outlook) (n int) {
	ps.inFlight = o.InFlight
	pending, wantsBacklog := o.Remaining+min(o.Due, 1), false
	for _, p := range ps.waiting() {
		switch {
		case ps.standsBy(p):
		case !ps.overflows(p, pending):
			wantsBacklog = true
		case ps.out.Congested(p.inbox):
			ps.congested = true
			ps.waits.add(ps.service.router.NotifyRoom(p.inbox, ps.kick))
		default:
			n += min(max(p.Batch, 1), maxTurnMessages)
		}
	}
	if wantsBacklog {
		ps.awaitBacklog(o.Remaining)
	}
	return n
}

func (ps *pulls) offer(d *broker.Delivery, m *router.Message) bool {
	size := sizeOf(m)
	for e, next := ps.queue.Front(), (*list.Element)(nil); e != nil; e = next {
		p := e.Value.(*pull)
		switch next = e.Next(); {
		case ps.standsBy(p) || !ps.overflows(p, d.Remaining+1) || ps.out.Congested(p.inbox):
		case p.PinID != ps.pin.id && p.PinID != "":
			ps.finish(e, statusWrongPin)
		case p.MaxBytes > 0 && size > p.MaxBytes:
			ps.finish(e, statusTooLarge)
		case !ps.send(p, m):
			ps.drop(e)
		default:
			if d.Attempt == 1 {
				ps.inFlight++
			}
			ps.charge(e, p, size)
			return true
		}
	}
	return false
}

// charge counts a message that was sent against its pull.
func (ps *pulls) charge(e *list.Element, p *pull, size int) {
	p.Batch = max(p.Batch, 0) - 1
	p.served, p.quietSince = true, ps.now
	spent := p.MaxBytes == size
	if p.MaxBytes > 0 {
		p.MaxBytes -= size
	}
	switch {
	case p.Batch <= 0 && p.MaxBytes > 0:
		ps.finish(e, statusBatchCompleted)
	case p.Batch <= 0 || spent:
		ps.drop(e)
	case e.Next() != nil:
		ps.requeue(e)
	}
}

func (ps *pulls) conclude(exhausted bool) {
	for e, p := range ps.waiting() {
		if p.NoWait && exhausted && !ps.congested && (p.served || p.deadline.IsZero()) {
			ps.queue.Remove(e)
			p.turnAway(ps.out, ps.key, statusNoMessages)
			continue
		}
		ps.waits.until(p.deadline)
		if p.Heartbeat > 0 {
			interval := max(p.Heartbeat, minPullHeartbeat)
			if ps.now.Sub(p.quietSince) >= interval {
				p.quietSince = ps.now
				ps.sendHeartbeat(p.inbox)
			}
			ps.waits.until(p.quietSince.Add(interval))
		}
	}
	ps.waits.until(ps.pin.deadline)
}

func (ps *pulls) describe(i *info) {
	i.NumWaiting = ps.queue.Len()
	if groups := i.Config.PriorityGroups; len(groups) > 0 {
		i.PriorityGroups = []priorityGroupInfo{{groups[0], ps.pin.id, ps.pin.since.UTC()}}
	}
}

func (ps *pulls) dismiss(why status) {
	if why != statusLeadershipChange {
		for _, p := range ps.arrivals.take(why == statusDeleted) {
			ps.queue.PushBack(p)
		}
	}
	for e, p := range ps.waiting() {
		switch {
		case why != statusShutdown:
			ps.queue.Remove(e).(*pull).turnAway(ps.out, ps.key, why)
		case p.origin != "":
			// Its own server is not the one that stops.
			ps.queue.Remove(e).(*pull).turnAway(ps.out, ps.key, statusLeadershipChange)
		default:
			ps.finish(e, why)
		}
	}
}
