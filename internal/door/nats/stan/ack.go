package stan

import (
	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/stan/codec"
	"example.com/tribus/internal/router"
)

// ack takes a subscriber's acknowledgement. The protocol has no answer to one, good or bad.
func (s *Server) ack(p *router.Publisher, m *router.Message) bool {
	last := s.recent.Of(p)
	if t := s.serving(); t != nil {
		sub := t.acker(last, m.Subject)
		if sub != nil {
			s.submitAck(p, m, sub.Channel, sub.feed.group, sub.feed.shares)
		}
		return sub != nil
	}
	// The leader counts what each member of a queue group holds, and knows of a subscription first.
	listed := s.rosterFor(last).subscription(m.Subject)
	if (listed == nil || listed.Queue) && s.forward(p, s.ackPrefix, m) {
		return true
	}
	if listed != nil {
		s.submitAck(p, m, listed.Channel, listed.group, nil)
	}
	return listed != nil
}

// acker returns the active subscription that has an ack inbox, or nil.
func (t *tenure) acker(last *recent, ackInbox []byte) *subscription {
	if sub := last.subscription; sub == nil || sub.AckInbox != string(ackInbox) || !sub.active.Load() {
		t.mu.RLock()
		last.subscription = t.byAckInbox[string(ackInbox)]
		t.mu.RUnlock()
		if last.subscription != nil && !last.subscription.active.Load() {
			last.subscription = nil
		}
	}
	return last.subscription
}

func (s *Server) submitAck(p *router.Publisher, m *router.Message, channel string, group *broker.Group, shares *shares) {
	var req codec.Ack
	if req.Decode(m.Body) != nil || channel != string(req.Channel) {
		return
	}
	seq := broker.Seq(req.Sequence)
	if shares != nil {
		shares.release(seq)
	}
	s.options.Gatherer.Of(p).Batch.Ack(group, seq)
}
