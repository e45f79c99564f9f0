package model

import (
	"cmp"
	"fmt"

	"example.com/tribus/internal/door/rocketmq/filter"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// Subscription is a consumer's filter for one topic.
type Subscription struct {
	ExpressionType, Expression string
	Version                    int64
	Filter                     *filter.Filter
	// Err is why the filter cannot be served.
	Err error
}

// NewSubscription parses an expression.
func NewSubscription(expressionType, expression string, version int64) Subscription {
	s := Subscription{ExpressionType: expressionType, Expression: expression, Version: version}
	if s.Filter, s.Err = filter.Parse(expressionType, expression); s.Err != nil {
		s.Err = Refuse(remoting.SubscriptionParseFailed, "%v", s.Err)
	}
	return s
}

// reportDifference compares a member with one other. That finds any group which is split, since all
// its members keep sending heartbeats.
func (ms *Members) reportDifference(m *Member) {
	for _, other := range ms.byGroup[m.Group] {
		if other == m {
			continue
		}
		if difference := cmp.Or(m.difference(other), other.difference(m)); difference != "" && m.MessageModel != Broadcasting {
			ms.logger.Error("members of a consumer group subscribe differently; a member that pulls skips or leaves whatever it does not want in its queues",
				"group", m.Group, "difference", difference)
		}
		return
	}
}

func (m *Member) difference(other *Member) string {
	for topic, mine := range m.Subscriptions {
		theirs, found := other.Subscriptions[topic]
		if _, isRetry := GroupOfRetryTopic(topic); isRetry {
			continue
		}
		if !found {
			return fmt.Sprintf("%s subscribes to %.255q, and %s does not", m.ClientID, topic, other.ClientID)
		}
		if mine.Filter.String() != theirs.Filter.String() {
			return fmt.Sprintf("in %.255q, %s wants %.255q and %s wants %.255q", topic, m.ClientID, mine.Expression, other.ClientID, theirs.Expression)
		}
	}
	return ""
}
