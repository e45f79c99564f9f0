package stan

import (
	"slices"
	"strings"

	"example.com/tribus/internal/broker"
)

// restore takes up the stored channels, clients and subscriptions. A group and its registration are
// not changed in one step, so it also clears away whichever of the two a crash left alone.
//
// Leases keep their deadlines: a subscriber may still be at work on what it got before the restart.
func (t *tenure) restore() error {
	if t.clustered {
		if err := t.fenceOff(); err != nil {
			return err
		}
		if err := t.options.Broker.Refresh(nil); err != nil {
			return err
		}
	}
	for _, topic := range t.options.Broker.Topics() {
		if name, ok := strings.CutPrefix(topic.Name(), TopicPrefix); ok && validChannel(name) {
			t.channelOn(name, topic)
			if err := t.updateLimits(topic); err != nil {
				return err
			}
		}
	}

	var orphans []broker.Seq
	var subscriptions []*subscription
	if err := t.registry.each(func(rec record, stored broker.Seq) {
		switch {
		case rec.Client != nil:
			t.addClient(*rec.Client, stored)
		case rec.Subscription != nil:
			subscriptions = append(subscriptions, &subscription{subscriptionRecord: *rec.Subscription, stored: stored})
		case !rec.Fence:
			orphans = append(orphans, stored)
		}
	}); err != nil {
		return err
	}
	if !t.leads() {
		return errNoLeader // What looks abandoned may be the next leader's work in hand.
	}
	// A durable that was taken again after its channel was deleted is registered twice. The latest counts.
	for _, sub := range slices.Backward(subscriptions) {
		if !t.restoreSubscription(sub) {
			orphans = append(orphans, sub.stored)
		}
	}
	for _, ch := range t.channels {
		if err := ch.dropAbandonedGroups(); err != nil {
			return err
		}
	}
	return t.registry.remove(orphans...)
}

// updateLimits leaves alone a channel whose settings another door has taken over.
func (t *tenure) updateLimits(topic *broker.Topic) error {
	old := topic.Config()
	config := *old
	t.options.Limits.applyTo(&config)
	same := config.MaxMessages == old.MaxMessages && config.MaxBytes == old.MaxBytes &&
		config.MaxAge == old.MaxAge && config.KeepUnconsumed == old.KeepUnconsumed
	if same || old.Origin != broker.Channel || len(old.Door) > 0 {
		return nil
	}
	return t.options.Broker.UpdateTopic(topic, func(c *broker.TopicConfig) error {
		t.options.Limits.applyTo(c)
		return nil
	})
}

// restoreSubscription reports whether the subscription's client and group are still there, and the
// group has a place for it.
func (t *tenure) restoreSubscription(sub *subscription) bool {
	c, ch := t.client(sub.ClientID), t.channel(sub.Channel)
	if c == nil || ch == nil {
		return false
	}
	group := ch.topic.Group(broker.GroupName{Door: groupDoor, Name: sub.Group})
	if group == nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	ch.mu.Lock()
	defer ch.mu.Unlock()
	if !sub.Queue && ch.feeds[sub.Group] != nil {
		return false
	}
	sub.client = c
	t.feedOf(ch, group, sub.Queue).add(sub)
	t.enrol(sub)
	sub.active.Store(true)
	return true
}

// dropAbandonedGroups deletes the groups that are not durable and have no member.
func (ch *channel) dropAbandonedGroups() error {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	for _, group := range ch.topic.Groups(groupDoor) {
		if config := group.Config(); config.Transient && ch.feeds[config.Name.Name] == nil {
			if err := group.Delete(); err != nil {
				return err
			}
		}
	}
	return nil
}
