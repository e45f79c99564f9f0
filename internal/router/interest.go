package router

import (
	"slices"
	"sync"
	"sync/atomic"

	"example.com/tribus/internal/subject"
)

// HasInterest reports whether a client of any node is subscribed to subj. It
// takes no lock.
func (r *Router) HasInterest(subj []byte) bool {
	var room [8]*node
	return slices.ContainsFunc(r.index.match(room[:0], subj), func(n *node) bool {
		return n.first.Load() != nil || n.groups.load() != nil || n.remotes.load() != nil
	})
}

// IsBound reports whether a client of any node is subscribed to exactly subj, and
// not through a wildcard: in the named queue group, or in none if the name is empty.
func (r *Router) IsBound(subj []byte, queue string) bool {
	n := r.index.literals.children.get(subj)
	switch {
	case n == nil:
		return false
	case slices.ContainsFunc(n.remotes.load(), func(far *remote) bool { return far.queue == queue }):
		return true
	case queue == "":
		return n.first.Load() != nil
	}
	return slices.ContainsFunc(n.groups.load(), func(g *queueGroup) bool { return g.name == queue })
}

type watch struct {
	subject    []byte
	present    func(subj []byte) bool
	changed    func()
	stopped    atomic.Bool
	interested bool // guarded by Router.mu
}

// WatchInterest calls changed after a literal subject gains its first client
// subscription or loses its last. Calls can overlap and arrive late, even just
// after stop, so changed asks HasInterest for the present state, as does the
// caller once the watch is set.
//
// changed runs inside the Flush of the Publisher that caused the change, which
// can be one whose delivery used up a subscription. So it must not block, or
// take a lock that is held around any Flush.
func (r *Router) WatchInterest(subj string, changed func()) (stop func()) {
	return r.watch(subj, r.HasInterest, changed)
}

// WatchBinding is WatchInterest for what [Router.IsBound] reports.
func (r *Router) WatchBinding(subj, queue string, changed func()) (stop func()) {
	return r.watch(subj, func(subj []byte) bool { return r.IsBound(subj, queue) }, changed)
}

func (r *Router) watch(subj string, present func([]byte) bool, changed func()) (stop func()) {
	w := &watch{subject: []byte(subj), present: present, changed: changed}
	r.mu.Lock()
	defer r.mu.Unlock()
	w.interested = present(w.subject)
	r.watches[subj] = append(r.watches[subj], w)

	return sync.OnceFunc(func() {
		w.stopped.Store(true)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.watches[subj] = slices.DeleteFunc(r.watches[subj], func(other *watch) bool { return other == w })
		if len(r.watches[subj]) == 0 {
			delete(r.watches, subj)
		}
	})
}

// subscriptionChanged follows the adding or removing of s, which may be the only
// plain subscription to its pattern. It needs Router.mu.
func (p *Publisher) subscriptionChanged(s *subscription, only bool) {
	p.advertise(party{s.node, s.group}, s.pattern, only)
	p.interestChanged(s.pattern)
}

// interestChanged follows any change to who is subscribed to pattern. It needs
// Router.mu.
func (p *Publisher) interestChanged(pattern string) {
	r := p.router
	r.generation.Add(1)
	if len(r.watches) == 0 {
		return
	}
	if subject.IsLiteral(pattern) {
		p.review(r.watches[pattern])
		return
	}
	for _, watches := range r.watches {
		if subject.Matches(pattern, watches[0].subject) {
			p.review(watches)
		}
	}
}

func (p *Publisher) review(watches []*watch) {
	for _, w := range watches {
		if now := w.present(w.subject); now != w.interested {
			w.interested = now
			if p.notices == nil {
				p.notices = make(map[*watch]struct{})
			}
			p.notices[w] = struct{}{}
		}
	}
}

func (p *Publisher) tellWatches() {
	notices := p.notices
	p.notices = nil
	for w := range notices {
		if !w.stopped.Load() {
			w.changed()
		}
	}
}
