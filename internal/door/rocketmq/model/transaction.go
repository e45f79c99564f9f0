package model

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/checkback"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/message"
)

func (m *Model) prepareHalf(p *Prepared, d *directives) error {
	switch {
	case d.producerGroup == nil:
		return Refuse(remoting.MessageIllegal, "a transactional message needs the property %s, which says whom to ask about it", PropertyProducerGroup)
	case d.deduplicationID != nil:
		return Refuse(remoting.MessageIllegal, "a transactional message cannot have the property %s", PropertyDeduplicationID)
	}
	// Upstream ignores an immunity that is no number, or shorter than its own.
	seconds, _ := strconv.ParseInt(string(d.immunity), 10, 32)
	wait := max(m.FirstCheck, min(time.Duration(seconds)*time.Second, MaxDelay))
	p.options.Hold, p.options.HoldUntil = broker.UntilDecided, time.Now().Add(wait).UnixNano()
	return nil
}

// EndTransaction adds one command, the verdict on a half message of a producer group. Both it and the
// command fail with broker.ErrNoMessage if the message already has one.
func (m *Model) EndTransaction(batch *broker.Batch, half broker.Handle, producerGroup string, commit bool) error {
	var refused error
	err := m.ViewHeld(half, func(t *broker.Topic, h *broker.Held) {
		if group, _ := h.Get(PropertyProducerGroup); !isHalf(h) || string(group) != producerGroup {
			refused = Refuse(remoting.InvalidParameter, "the message is not a half message of the producer group %.255q", producerGroup)
		} else if commit {
			batch.Decide(t, h.Seq, broker.UntilDecided, m.commitVerdict(t, h))
		} else {
			batch.Decide(t, h.Seq, broker.UntilDecided, broker.Verdict{Drop: true})
		}
	})
	if errors.Is(err, broker.ErrNoMessage) {
		return fmt.Errorf("%w: its transaction may already have a verdict", err)
	}
	return errors.Join(err, refused)
}

// commitVerdict starts any delay that the message asked for.
func (m *Model) commitVerdict(t *broker.Topic, h *broker.Held) broker.Verdict {
	var d directives
	for name, value := range h.Headers() {
		d.note(name, value)
	}
	if d.level == nil && !d.hasTimer() {
		return broker.Verdict{}
	}
	// The same properties passed when the message was sent.
	p, _ := m.prepare(new([]byte), &Outgoing{Topic: t.Name(), RocketMQAttributes: h.RocketMQAttributes(), Properties: h.AppendRocketMQProperties(nil)})
	return broker.Verdict{NotBefore: p.options.HoldUntil, Header: p.header}
}

// Half is a half message, as a producer is shown it when asked for a verdict.
type Half struct {
	Topic  *broker.Topic
	Handle broker.Handle
	// Record has the half message's held number as its Offset.
	Record *broker.Record
	asks   int
}

// halfOf returns a held message as it is shown after so many earlier questions.
func halfOf(t *broker.Topic, h *broker.Held, asks int) Half {
	r := h.Record
	r.Offset, r.Header = broker.Offset(h.Seq), remoting.AppendProperty(headerAfterChecks(t, h, asks+1), PropertyTransaction, []byte("true"))
	return Half{t, t.HeldHandle(h.Seq), &r, asks}
}

// IsFromGRPC reports whether the message's group is its topic, as that of a gRPC producer is. Those must not
// be asked about any other, though a remoting producer's group may happen to be named after a topic.
func (h *Half) IsFromGRPC() bool {
	group, _ := h.Record.Get(PropertyProducerGroup)
	return string(group) == h.Topic.Name()
}

// isHalf tells this door's transactions from those of binders.
func isHalf(h *broker.Held) bool {
	return h.Hold == broker.UntilDecided && h.Dialect == message.RocketMQ
}

// checkBack asks about a half message that has no verdict. Only a question that reaches a producer counts, so a
// transaction outlasts any outage of its group.
func (m *Model) checkBack(t *broker.Topic, h *broker.Held, asks int, then *broker.Batch) (wait time.Duration, asked bool) {
	group, _ := h.Get(PropertyProducerGroup)
	if asks >= m.MaxChecks {
		key, _ := h.Get(message.UniqueKey)
		m.Logger.Error("no producer gave a verdict on a transaction; its message is set aside",
			"topic", t.Name(), "group", string(group), "key", string(key), "checks", asks, "to", UnresolvedTopic)
		then.Decide(t, h.Seq, broker.UntilDecided, broker.Verdict{To: UnresolvedTopic, Header: headerAfterChecks(t, h, asks)})
		return m.CheckInterval, false
	}
	if producers := m.Producers.Of(string(group)); len(producers) > 0 {
		half := halfOf(t, h, asks)
		// Each question starts with the next producer, in case one is connected but stuck.
		for i := range producers {
			if producers[(int(h.Seq)+asks+i)%len(producers)].Peer.CheckTransaction(half) {
				return m.CheckInterval, true
			}
		}
	}
	return checkback.WhileAway(h, m.CheckInterval), false
}

func headerAfterChecks(t *broker.Topic, h *broker.Held, checks int) []byte {
	header := appendNumber(slices.Clip(h.Header), PropertyCheckTimes, int64(checks))
	return remoting.AppendProperty(header, PropertyRealTopic, []byte(t.Name()))
}
