package model

import (
	"cmp"
	"errors"
	"time"

	"example.com/tribus/internal/broker"
)

// YoungAge is how long a new group starts at a topic's first message, whatever start it has asked for.
// Upstream does so for as long as that message is in the page cache, and programs that send first and
// subscribe later rely on it.
const YoungAge = time.Hour

// startingWindow is how far back a new group of an older topic begins, since a consumer counts itself
// as started a moment before its first pop.
const startingWindow = 10 * time.Second

// Leases returns the group whose leases a consumer group's pops from a topic have, or nil.
func (m *Model) Leases(topic, group string) *broker.Group {
	t, _ := m.Topic(topic)
	return t.leases(group)
}

// TopicOrProspect is Topic, but shows a topic that a send would make as one empty queue.
func (m *Model) TopicOrProspect(name string) (Topic, error) {
	if t, err := m.Topic(name); err == nil {
		return t, nil
	}
	settings := TopicSettings{ReadQueues: 1, Perm: permReadWrite}
	return Topic{Name: name, WriteQueues: 1, TopicSettings: settings, withheld: permReadWrite &^ m.Permission()}, CheckTopicName(name)
}

// ensureDeadLetterTopic gives that topic its one queue, before the broker makes it with the default number.
func (m *Model) ensureDeadLetterTopic(g *broker.Group) error {
	_, err := m.EnsureTopic(g.Config().DeadLetterTopic, 1)
	return err
}

// leasesFor makes the group that a pop needs, or brings it up to date. An empty topic that is not stored has none.
func (m *Model) leasesFor(p *Pop) (*broker.Group, error) {
	// A new group starts from the offsets that pulls have left, so those must be the latest.
	if m.Clustered() && m.Leases(p.Topic, p.Group) == nil {
		if err := m.Refresh(nil); err != nil {
			return nil, err
		}
	}
	t, err := m.Topic(p.Topic)
	if p.AwaitTopic {
		t, err = m.TopicOrProspect(p.Topic)
	}
	if err = cmp.Or(err, CheckGroupName(p.Group)); err != nil {
		return nil, err
	}
	settings := m.Group(p.Group)
	if err := settings.MayConsume(&t); err != nil || t.Stored == nil {
		return nil, err
	}
	config := broker.GroupConfig{Name: GroupName(p.Group), MaxAttempts: settings.RetryMaxTimes + 1, DeadLetterTopic: DeadLetterTopic(p.Group)}
	if settings.Orderly || p.Orderly {
		config.OrderByHeader, config.OrderByQueue, config.OrderInRuns = PropertyShardingKey, true, true
	}
	if g := t.leases(p.Group); g != nil {
		if old := g.Config(); old.MaxAttempts != config.MaxAttempts || old.OrderByQueue != config.OrderByQueue {
			err = g.Update(config)
		}
		return g, err
	}

	pulled := t.committed(p.Group, t.poppedQueues())
	start, err := t.popStart(pulled, p.FromFirst)
	if err != nil {
		return nil, err
	}
	g, err := t.Stored.CreateGroup(config, start)
	switch {
	case errors.Is(err, broker.ErrGroupExists):
		err = nil
	case err == nil && hasOffset(pulled):
		// The leases have taken over, and offsets left behind would keep the topic from ever shrinking.
		err = m.deleteOffsets(&t, p.Group)
	}
	return g, err
}

func (t *Topic) popStart(pulled []int64, fromFirst bool) (start broker.Start, err error) {
	if hasOffset(pulled) {
		return t.startAt(pulled)
	}
	_, isRetry := GroupOfRetryTopic(t.Name)
	young := false
	if err := t.Stored.Get(1, func(r *broker.Record) { young = time.Since(time.Unix(0, r.Time)) < YoungAge }); err != nil && !errors.Is(err, broker.ErrNoMessage) {
		return start, err
	}
	if !fromFirst && !isRetry && !young {
		start.Seq, err = t.Stored.SeqAt(time.Now().Add(-startingWindow).UnixNano())
	}
	return start, err
}
