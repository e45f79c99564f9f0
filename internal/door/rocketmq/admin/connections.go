package admin

import (
	"cmp"
	"context"
	"strings"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

type connection struct {
	ClientID string `json:"clientId"`
	Address  string `json:"clientAddr"`
	Language string `json:"language,omitempty"`
	Version  int    `json:"version"`
}

func connectionsOf(members []*model.Member) (connections []connection) {
	for _, m := range members {
		connections = append(connections, connection{m.ClientID, m.Address, m.Language, m.Version})
	}
	return connections
}

type subscription struct {
	Topic          string `json:"topic"`
	ExpressionType string `json:"expressionType,omitempty"`
	Expression     string `json:"subString"`
	// Tags lets tools work out whether a group skipped a message.
	Tags    []string `json:"tagsSet"`
	Version int64    `json:"subVersion"`
}

// subscriptionsOf returns the newest subscription to each topic, since tools expect one for a whole group.
func subscriptionsOf(members []*model.Member) map[string]*subscription {
	table := map[string]*subscription{}
	for _, m := range members {
		for topic, s := range m.Subscriptions {
			if known := table[topic]; known == nil || s.Version > known.Version {
				table[topic] = &subscription{topic, s.ExpressionType, s.Expression, tagsOf(s), s.Version}
			}
		}
	}
	return table
}

func tagsOf(s model.Subscription) []string {
	tags := []string{}
	for tag := range strings.SplitSeq(s.Expression, "||") {
		if tag = strings.TrimSpace(tag); s.ExpressionType != "SQL92" && tag != "" && tag != "*" {
			tags = append(tags, tag)
		}
	}
	return tags
}

func errNotOnline(group string) error {
	return model.Refuse(remoting.ConsumerNotOnline, "the consumer group %.255q is not online", group)
}

func (s *Server) consumerConnections(_ context.Context, r *request) (remoting.Packet, error) {
	members := s.model.Consumers.Of(r.text("consumerGroup"))
	if len(members) == 0 {
		return remoting.Packet{}, errNotOnline(r.text("consumerGroup"))
	}
	// Tools use these three unchecked, and some clients leave them out.
	return remoting.JSONPacket(map[string]any{
		"connectionSet": connectionsOf(members), "subscriptionTable": subscriptionsOf(members),
		"consumeType":      cmp.Or(members[0].ConsumeType, "CONSUME_PASSIVELY"),
		"messageModel":     cmp.Or(members[0].MessageModel, "CLUSTERING"),
		"consumeFromWhere": cmp.Or(members[0].ConsumeFromWhere, "CONSUME_FROM_LAST_OFFSET"),
	})
}

func (s *Server) subscription(_ context.Context, r *request) (remoting.Packet, error) {
	group, topic := r.text("group"), r.text("topic")
	return remoting.JSONPacket(map[string]any{"group": group, "topic": topic, "subscriptionData": subscriptionsOf(s.model.Consumers.Of(group))[topic]})
}

func (s *Server) producerConnections(_ context.Context, r *request) (remoting.Packet, error) {
	members := s.model.Producers.Of(r.text("producerGroup"))
	if len(members) == 0 {
		return remoting.Packet{}, model.Refuse(remoting.SystemError, "the producer group %.255q is not online", r.text("producerGroup"))
	}
	return remoting.JSONPacket(map[string]any{"connectionSet": connectionsOf(members)})
}

func (s *Server) allProducers(context.Context, *request) (remoting.Packet, error) {
	type producer struct {
		connection
		RemoteIP string `json:"remoteIP"`
	}
	groups := map[string][]producer{}
	for _, group := range s.model.Producers.Groups() {
		for _, c := range connectionsOf(s.model.Producers.Of(group)) {
			groups[group] = append(groups[group], producer{c, c.Address})
		}
	}
	return remoting.JSONPacket(map[string]any{"data": groups})
}
