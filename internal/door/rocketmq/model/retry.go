package model

import (
	"bytes"
	"errors"
	"net/netip"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/message"
)

// SendBack is a pulling consumer's report that it failed on a message.
type SendBack struct {
	Handle broker.Handle
	Group  string
	// DelayLevel is zero for the next step of the backoff, and negative for a dead letter at once.
	DelayLevel int
	// MaxRetries is negative for the group's own limit.
	MaxRetries int
	// StoreHost is the broker's address in the ids that this consumer sees.
	StoreHost netip.AddrPort
}

// firstRetryLevel is the delay level of a message's first retry. Each later one is a level higher.
const firstRetryLevel = 3

// SendBack adds commands that copy a message to its group's retry topic, after a delay, or to its
// dead-letter topic. It adds none for a group that has switched retries off.
func (m *Model) SendBack(batch *broker.Batch, s SendBack) error {
	if err := CheckGroupName(s.Group); err != nil {
		return err
	}
	group := m.Group(s.Group)
	if group.RetryQueues == 0 {
		return nil
	}
	var o Outgoing
	err := m.View(s.Handle, func(t *broker.Topic, r *broker.Record) { o = copyForRetry(t, r, s) })
	if errors.Is(err, broker.ErrNoMessage) {
		return Refuse(remoting.SystemError, "the message to send back is no longer stored")
	} else if err != nil {
		return err
	}

	if s.MaxRetries < 0 {
		s.MaxRetries = group.RetryMaxTimes
	}
	retries := max(int(o.ReconsumeTimes), 0)
	o.ReconsumeTimes = int32(retries + 1)
	name, queues := RetryTopic(s.Group), group.RetryQueues
	switch {
	case retries >= s.MaxRetries || s.DelayLevel < 0:
		name, queues, o.Undelayed = DeadLetterTopic(s.Group), 1, true
	case s.DelayLevel == 0:
		s.DelayLevel = firstRetryLevel + retries
		fallthrough
	default:
		o.Properties = appendNumber(o.Properties, PropertyDelayLevel, int64(s.DelayLevel))
	}
	o.Topic = name
	p, err := m.prepare(new([]byte), &o)
	if err != nil {
		return err
	}
	// A topic that is closed to writes takes these all the same, or its group could not drain.
	t, err := m.EnsureTopic(name, queues)
	if err != nil {
		return err
	}
	q := t.WriteQueue(-1)
	p.AddTo(batch, &t, q)
	// With a place in the topic, the group's retries outlast retention even if it stops now.
	if !o.Undelayed {
		t.addPlace(batch, s.Group, q)
	}
	return nil
}

func copyForRetry(t *broker.Topic, r *broker.Record, s SendBack) Outgoing {
	o := Outgoing{RocketMQAttributes: Attributes(r, s.StoreHost), Body: bytes.Clone(r.Body)}
	hasTopic, hasOrigin := false, false
	for name, value := range message.Properties(AppendProperties(nil, r, s.Handle)) {
		hasTopic, hasOrigin = hasTopic || string(name) == PropertyRetryTopic, hasOrigin || string(name) == PropertyOriginID
		// A message from another door may have headers that would be taken for directives.
		if new(directives).note(name, value) {
			o.Properties = remoting.AppendProperty(o.Properties, name, value)
		}
	}
	if !hasTopic {
		o.Properties = remoting.AppendProperty(o.Properties, PropertyRetryTopic, []byte(t.Name()))
	}
	if !hasOrigin {
		o.Properties = remoting.AppendProperty(o.Properties, PropertyOriginID, remoting.AppendOffsetID(nil, s.StoreHost, int64(s.Handle)))
	}
	return o
}
