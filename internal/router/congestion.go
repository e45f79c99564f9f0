package router

import (
	"sync"
	"sync/atomic"
	"time"
)

// A client waits up to stallStep for each stallStepBytes that it sends to a
// congested one. That paces it to a slower subscriber, though to no less than
// about 6 MB/s, and leaves a light publisher almost alone.
const (
	stallStepBytes = 64 << 10
	stallStep      = 10 * time.Millisecond
)

// Congested reports whether route has subscribers and all of them are far
// behind, so that a sender who can wait should. It is cheap enough to ask
// before each Deliver to the same route. One subscriber with room is enough, or
// a stopped onlooker on ">" would hold up everyone.
func (p *Publisher) Congested(route []byte) (congested bool) {
	w := p.workspace()
	w.sent.update(p.router, route)
	for s := range subscribers(w.sent.nodes) {
		if !s.client.sink.Congested() {
			return false
		}
		congested = true
	}
	for _, far := range w.sent.remotes {
		if !far.congested() {
			return false
		}
		congested = true
	}
	return congested
}

// NotifyRoom calls fn once, when one of route's present subscribers has caught
// up or been disconnected. If route is not congested, that is before it
// returns. Call stop in either case; fn may still be called just after it.
//
// fn can run inside the send or Flush that overflows a subscriber, so it must
// not block, or take a lock that is held around one.
func (r *Router) NotifyRoom(route []byte, fn func()) (stop func()) {
	fn = sync.OnceFunc(fn)
	var stops []func()
	nodes := r.index.match(nil, route)
	for s := range subscribers(nodes) {
		stops = append(stops, s.client.sink.NotifyRoom(fn))
	}
	for _, n := range nodes {
		for _, far := range n.remotes.load() {
			stops = append(stops, far.notifyRoom(fn))
		}
	}
	if len(stops) == 0 {
		fn()
	}
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}

// stall is what a client owes to the congested clients it has sent to.
type stall struct {
	on    []awaitable // since the last Flush
	bytes int         // not yet waited for
	count atomic.Int64
}

type awaitable interface{ AwaitRoom(limit time.Duration) }

func (s *stall) wait() {
	if s.bytes >= stallStepBytes {
		deadline := time.Now().Add(stallStep * time.Duration(s.bytes) / stallStepBytes)
		s.bytes = 0
		s.count.Add(1)
		for _, slow := range s.on {
			slow.AwaitRoom(time.Until(deadline))
		}
	}
	s.on = nil
}
