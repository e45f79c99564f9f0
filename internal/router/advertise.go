package router

import (
	"iter"
	"sync"
	"sync/atomic"
)

// party is the subscriptions that one [Interest] describes: the members of group,
// or if that is nil the plain ones of node.
type party struct {
	node  *node
	group *queueGroup
}

// lag is a spell in which other nodes have been told that a party is congested.
type lag struct {
	// over ends the spell. It neither blocks nor locks.
	over func()
}

func (y party) behind() *atomic.Pointer[lag] {
	if y.group != nil {
		return &y.group.behind
	}
	return &y.node.behind
}

func (y party) all() iter.Seq[*subscription] {
	return func(yield func(*subscription) bool) {
		if y.group != nil {
			for _, s := range y.group.members.load() {
				if !yield(s) {
					return
				}
			}
			return
		}
		for s := y.node.first.Load(); s != nil; s = s.next.Load() {
			if !yield(s) {
				return
			}
		}
	}
}

func (y party) interest(pattern string) Interest {
	in := Interest{Pattern: pattern, Congested: y.behind().Load() != nil}
	if y.group != nil {
		in.Queue, in.Members = y.group.name, len(y.group.members.load())
	} else if y.node.first.Load() != nil {
		in.Members = 1
	}
	return in
}

// advertise tells the other nodes of a change to a party, if it is one that they
// can see. A new member may have room, so any change ends a lag. It needs Router.mu.
func (p *Publisher) advertise(y party, pattern string, firstOrLast bool) {
	lag := y.behind().Swap(nil)
	if lag != nil {
		lag.over()
	}
	if lag != nil || firstOrLast || y.group != nil {
		p.tellLinks(y.interest(pattern))
	}
}

// tellLinks needs Router.mu, which puts all changes in one order.
func (p *Publisher) tellLinks(in Interest) {
	for _, l := range p.router.links.load() {
		l.carrier.Advertise(in)
		p.advertised = true
	}
}

func (p *Publisher) sendAdvertisements() {
	if !p.advertised {
		return
	}
	p.advertised = false
	for _, l := range p.router.links.load() {
		if l.carrier.Stage() {
			l.carrier.Push()
		}
	}
}

// advertiseAll tells a new link of n's subscriptions. It needs Router.mu.
func (n *node) advertiseAll(to Carrier) {
	if s := n.first.Load(); s != nil {
		to.Advertise(party{node: n}.interest(s.pattern))
	}
	for _, g := range n.groups.load() {
		to.Advertise(party{group: g}.interest(g.members.load()[0].pattern))
	}
}

// watchLag has the other nodes hold back if the whole of a party is congested. The
// link's reader cannot wait for it, since every other subscriber would wait too.
func (p *Publisher) watchLag(y party) {
	if y.behind().Load() != nil {
		return
	}
	var pattern string
	for s := range y.all() {
		if !s.client.sink.Congested() {
			return
		}
		pattern = s.pattern
	}
	if pattern != "" {
		p.beginLag(y, pattern)
	}
}

func (p *Publisher) beginLag(y party, pattern string) {
	r, over := p.router, make(chan struct{})
	spell := &lag{over: sync.OnceFunc(func() { close(over) })}
	r.mu.Lock()
	defer r.mu.Unlock()
	if y.interest(pattern).Members == 0 || !y.behind().CompareAndSwap(nil, spell) {
		return
	}
	p.tellLinks(y.interest(pattern))

	// This ends with the subscribers' congestion, which their write deadline bounds.
	go func() {
		for s := range y.all() {
			defer s.client.sink.NotifyRoom(spell.over)()
		}
		<-over
		out := r.NewPublisher()
		defer out.Flush()
		r.mu.Lock()
		defer r.mu.Unlock()
		if y.behind().CompareAndSwap(spell, nil) {
			out.tellLinks(y.interest(pattern))
		}
	}()
}
