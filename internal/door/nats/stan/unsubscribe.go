package stan

import (
	"cmp"
	"errors"
	"slices"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/stan/codec"
)

// durableFate says what becomes of a durable group when its last member leaves.
type durableFate bool

const (
	keepDurable  durableFate = false
	eraseDurable durableFate = true
)

func (s *Server) serveUnsubscribe(r request, fate durableFate) {
	r.answer(codec.AppendSubscriptionResponse(nil, "", wireText(s.unsubscribe(r.body, fate))))
}

func (s *Server) unsubscribe(body []byte, fate durableFate) error {
	var req codec.UnsubscribeRequest
	if req.Decode(body) != nil {
		return errInvalidUnsubscribe
	}
	if s.channel([]byte(req.Channel)) == nil {
		return errUnknownChannel
	}
	c := s.client(req.ClientID)
	if c == nil {
		return errUnknownSub
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.subscriptions, func(sub *subscription) bool {
		return sub.Channel == req.Channel && (sub.AckInbox == req.Inbox || sub.Inbox == req.Inbox)
	})
	if i < 0 {
		return errUnknownSub
	}
	sub := c.subscriptions[i]
	c.subscriptions = slices.Delete(c.subscriptions, i, i+1)
	return cmp.Or(s.leave(sub, fate), s.registry.remove(sub.stored))
}

// leave takes a subscription out of its group. What it has not acked goes to the members that remain.
func (s *Server) leave(sub *subscription, fate durableFate) (err error) {
	s.mu.Lock()
	delete(s.byAckInbox, sub.AckInbox)
	s.mu.Unlock()

	f, ch := sub.feed, sub.feed.channel
	ch.mu.Lock()
	defer ch.mu.Unlock()
	f.remove(sub)
	if len(f.members) > 0 {
		err = f.handOver(sub)
	} else {
		delete(ch.feeds, sub.Group)
		if fate == eraseDurable || f.group.Config().Transient {
			err = f.group.Delete()
		}
	}
	if errors.Is(err, broker.ErrGroupNotFound) || errors.Is(err, broker.ErrTopicNotFound) {
		return nil // The channel was deleted through another door.
	}
	return err
}
