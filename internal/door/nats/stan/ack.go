package stan

import (
	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/stan/codec"
	"example.com/tribus/internal/router"
)

// ack takes a subscriber's acknowledgement. The protocol has no answer to one, good or bad.
func (s *Server) ack(p *router.Publisher, m *router.Message) bool {
	last := s.recent.Of(p)
	sub := last.subscription
	if sub == nil || sub.AckInbox != string(m.Subject) {
		s.mu.RLock()
		sub = s.byAckInbox[string(m.Subject)]
		s.mu.RUnlock()
		last.subscription = sub
	}
	if sub == nil || !sub.active.Load() {
		last.subscription = nil
		return false
	}
	var req codec.Ack
	if req.Decode(m.Body) == nil && sub.Channel == string(req.Channel) {
		seq := broker.Seq(req.Sequence)
		if shares := sub.feed.shares; shares != nil {
			shares.release(seq)
		}
		s.options.Gatherer.Of(p).Batch.Ack(sub.feed.group, seq)
	}
	return true
}
