package router

import (
	"sync"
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
	return congested
}

// NotifyRoom calls fn once, when one of route's present subscribers has caught
// up or been disconnected. If route is not congested, that is before it
// returns. fn must not block, and may still be called just after stop. Call
// stop in either case.
func (r *Router) NotifyRoom(route []byte, fn func()) (stop func()) {
	fn = sync.OnceFunc(fn)
	var stops []func()
	for s := range subscribers(r.index.match(nil, route)) {
		stops = append(stops, s.client.sink.NotifyRoom(fn))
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
	sinks []Sink // since the last Flush
	bytes int    // not yet waited for
}

func (s *stall) wait() {
	if steps := s.bytes / stallStepBytes; steps > 0 {
		s.bytes = 0
		deadline := time.Now().Add(time.Duration(steps) * stallStep)
		for _, sink := range s.sinks {
			sink.AwaitRoom(time.Until(deadline))
		}
	}
	s.sinks = nil
}
