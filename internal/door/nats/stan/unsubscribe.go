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

func serveUnsubscribe(fate durableFate) procedure {
	return func(t *tenure, r request) error {
		return t.answerEnd(r, t.unsubscribe(r.body, fate), errUnknownSub, subscriptionStatus(nil))
	}
}

func (t *tenure) unsubscribe(body []byte, fate durableFate) error {
	var req codec.UnsubscribeRequest
	if req.Decode(body) != nil {
		return errInvalidUnsubscribe
	}
	if t.channel(req.Channel) == nil && t.options.Broker.Topic(TopicPrefix+req.Channel) == nil {
		return errUnknownChannel
	}
	c := t.client(req.ClientID)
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
	return cmp.Or(t.leave(sub, fate), t.unregister(sub.stored))
}

// leave takes a subscription out of its group. What it has not acked goes to the members that remain.
func (t *tenure) leave(sub *subscription, fate durableFate) (err error) {
	t.mu.Lock()
	delete(t.byAckInbox, sub.AckInbox)
	t.mu.Unlock()

	f, ch := sub.feed, sub.feed.channel
	ch.mu.Lock()
	defer ch.mu.Unlock()
	f.remove(sub)
	if !t.leads() {
		return errNoLeader // By now the group may have other members.
	}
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
