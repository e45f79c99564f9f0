package router

import (
	"iter"
	"slices"
	"sync/atomic"
)

// audience is everyone subscribed to one pattern. Readers take no lock; changes
// are made under Router.mu.
type audience struct {
	// Plain subscriptions are a linked list, so that thousands can come and go
	// without a copy each. One that is unlinked keeps its next pointer, for a
	// reader that stands on it.
	first    atomic.Pointer[subscription]
	groups   snapshot[*queueGroup]
	handlers snapshot[*Handler]
	remotes  snapshot[*remote]
	last     *subscription
	// behind is set while other nodes think the plain subscriptions congested.
	behind atomic.Pointer[lag]
}

// queueGroup is the members of one queue group that share a pattern.
type queueGroup struct {
	name    string
	members snapshot[*subscription]
	behind  atomic.Pointer[lag]
}

func (a *audience) empty() bool {
	return a.first.Load() == nil && a.groups.load() == nil && a.handlers.load() == nil && a.remotes.load() == nil
}

// add links s, as a member of the named queue group if there is a name.
func (a *audience) add(s *subscription, queue string) {
	if queue == "" {
		s.previous, a.last = a.last, s
		a.linkAfter(s.previous).Store(s)
		return
	}
	groups := a.groups.load()
	if i := slices.IndexFunc(groups, func(g *queueGroup) bool { return g.name == queue }); i >= 0 {
		s.group = groups[i]
	} else {
		s.group = &queueGroup{name: queue}
		a.groups.add(s.group)
	}
	s.group.members.add(s)
}

func (a *audience) remove(s *subscription) {
	if s.group != nil {
		if s.group.members.remove(s); s.group.members.load() == nil {
			a.groups.remove(s.group)
		}
		return
	}
	next := s.next.Load()
	a.linkAfter(s.previous).Store(next)
	if next != nil {
		next.previous = s.previous
	} else {
		a.last = s.previous
	}
	s.previous = nil
}

func (a *audience) linkAfter(s *subscription) *atomic.Pointer[subscription] {
	if s == nil {
		return &a.first
	}
	return &s.next
}

// subscribers yields the client subscriptions of nodes, plain or not.
func subscribers(nodes []*node) iter.Seq[*subscription] {
	return func(yield func(*subscription) bool) {
		for _, n := range nodes {
			for s := n.first.Load(); s != nil; s = s.next.Load() {
				if !yield(s) {
					return
				}
			}
			for _, g := range n.groups.load() {
				for _, s := range g.members.load() {
					if !yield(s) {
						return
					}
				}
			}
		}
	}
}

// snapshot is a list whose readers see it as it was when they loaded it.
type snapshot[T comparable] struct {
	items atomic.Pointer[[]T] // nil when empty
}

func (s *snapshot[T]) load() []T {
	if items := s.items.Load(); items != nil {
		return *items
	}
	return nil
}

// add may append in place, since no reader looks past the length it loaded.
func (s *snapshot[T]) add(item T) {
	items := append(s.load(), item)
	s.items.Store(&items)
}

func (s *snapshot[T]) remove(item T) {
	old := s.load()
	if len(old) == 1 {
		s.items.Store(nil)
		return
	}
	i := slices.Index(old, item)
	items := slices.Concat(old[:i], old[i+1:])
	s.items.Store(&items)
}
