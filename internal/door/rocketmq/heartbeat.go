package rocketmq

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

const (
	maxJSONBodyBytes      = 1 << 20
	maxClientIDBytes      = 255
	maxProducerGroupBytes = 255
)

// heartbeatBody leaves out tagsSet and codeSet, which repeat subString.
type heartbeatBody struct {
	ClientID   string `json:"clientID"`
	WithoutSub bool   `json:"withoutSub"`
	Producers  []struct {
		Group string `json:"groupName"`
	} `json:"producerDataSet"`
	Consumers []struct {
		Group            string             `json:"groupName"`
		ConsumeType      enumName           `json:"consumeType"`
		MessageModel     enumName           `json:"messageModel"`
		ConsumeFromWhere enumName           `json:"consumeFromWhere"`
		Subscriptions    []subscriptionData `json:"subscriptionDataSet"`
	} `json:"consumerDataSet"`
}

// enumName is empty if a client has sent an ordinal. It is only ever shown.
type enumName string

func (e *enumName) UnmarshalJSON(text []byte) error {
	_ = json.Unmarshal(text, (*string)(e))
	return nil
}

type subscriptionData struct {
	Topic          string   `json:"topic"`
	Expression     string   `json:"subString"`
	ExpressionType string   `json:"expressionType"`
	Version        looseInt `json:"subVersion"`
	ClassFilter    bool     `json:"classFilterMode"`
}

// looseInt may be in quotes, as clients differ in that.
type looseInt int64

func (n *looseInt) UnmarshalJSON(text []byte) error {
	return json.Unmarshal(bytes.Trim(text, `"`), (*int64)(n))
}

func (d subscriptionData) parse() model.Subscription {
	if d.ClassFilter {
		return model.Subscription{Version: int64(d.Version), Err: model.Refuse(remoting.SubscriptionParseFailed, "class filters are not supported")}
	}
	return model.NewSubscription(d.ExpressionType, d.Expression, int64(d.Version))
}

func decodeBody(cmd *remoting.Command, into any) error {
	if len(cmd.Body) > maxJSONBodyBytes {
		return model.Refuse(remoting.InvalidParameter, "the body of this request may be at most %d bytes long", maxJSONBodyBytes)
	}
	if err := json.Unmarshal(cmd.Body, into); err != nil {
		return model.Refuse(remoting.InvalidParameter, "the body is not the JSON that this request takes: %.200v", err)
	}
	return nil
}

// heartbeat admits a member even if its filter is refused. Its queues then
// wait, with each pull refused by name; left out, it would have them consumed
// by members with other filters. Its client's other groups are unharmed.
func (c *conn) heartbeat(cmd *remoting.Command) error {
	var body heartbeatBody
	if err := decodeBody(cmd, &body); err != nil {
		return err
	}
	if err := checkClientID(body.ClientID); err != nil {
		return err
	}
	if body.WithoutSub {
		return model.Refuse(remoting.InvalidParameter, "heartbeats without subscriptions (withoutSub) are not supported")
	}
	var refused error
	var consumers, producers []*model.Member
	for _, consumer := range body.Consumers {
		if err := model.CheckGroupName(consumer.Group); err != nil {
			refused = err
			continue
		}
		m := c.newMember(cmd, consumer.Group)
		m.ConsumeType, m.MessageModel, m.ConsumeFromWhere = string(consumer.ConsumeType), strings.ToUpper(string(consumer.MessageModel)), string(consumer.ConsumeFromWhere)
		m.Subscriptions = make(map[string]model.Subscription)
		for _, data := range consumer.Subscriptions {
			sub := data.parse()
			refused = cmp.Or(refused, sub.Err)
			m.Subscriptions[data.Topic] = sub
		}
		consumers = append(consumers, m)
	}
	for _, producer := range body.Producers {
		// The name of a producer group is part of no other, so any will do.
		if len(producer.Group) > maxProducerGroupBytes {
			refused = model.Refuse(remoting.InvalidParameter, "a producer group's name may be at most %d bytes long", maxProducerGroupBytes)
			continue
		}
		producers = append(producers, c.newMember(cmd, producer.Group))
	}
	m := c.server.model
	if err := cmp.Or(m.Consumers.Renew(c, body.ClientID, consumers), m.Producers.Renew(c, body.ClientID, producers), refused); err != nil {
		return err
	}
	c.answer(cmd.Header, nil)
	return nil
}

func checkClientID(id string) error {
	if id == "" || len(id) > maxClientIDBytes {
		return model.Refuse(remoting.InvalidParameter, "clientID must be 1 to %d bytes long", maxClientIDBytes)
	}
	return nil
}

func (c *conn) newMember(cmd *remoting.Command, group string) *model.Member {
	return &model.Member{Peer: c, Group: group, Address: c.bornHost.String(), Language: string(cmd.Language), Version: int(cmd.Version)}
}

// joinProducers lets the sender of a half message or a request be reached before its first heartbeat,
// which may be 30 seconds away. If there is no room, that heartbeat is told so.
func (c *conn) joinProducers(cmd *remoting.Command, group, clientID []byte) {
	producers := c.server.model.Producers
	if len(group) > maxProducerGroupBytes || len(clientID) > maxClientIDBytes || producers.Member(c, string(group)) != nil {
		return
	}
	m := c.newMember(cmd, string(group))
	// A request that is only being sent on names a client that is already known.
	if m.ClientID = string(clientID); clientID == nil || len(producers.WithClientID(m.ClientID)) > 0 {
		m.ClientID = m.Address
	}
	_ = producers.Join(m)
}

func (c *conn) unregister(cmd *remoting.Command) error {
	c.commits.settle() // whoever takes over must find the offsets it left
	c.server.model.Consumers.Leave(c, string(cmd.Field("consumerGroup")))
	c.server.model.Producers.Leave(c, string(cmd.Field("producerGroup")))
	c.answer(cmd.Header, nil)
	return nil
}

// checkClientConfig makes a Java consumer with a filter that cannot be served
// fail when it starts.
func (c *conn) checkClientConfig(cmd *remoting.Command) error {
	var body struct {
		Subscription subscriptionData `json:"subscriptionData"`
	}
	if err := decodeBody(cmd, &body); err != nil {
		return err
	}
	if err := body.Subscription.parse().Err; err != nil {
		return err
	}
	c.answer(cmd.Header, nil)
	return nil
}

func (c *conn) listMembers(cmd *remoting.Command) error {
	group, err := groupOf(cmd)
	if err != nil {
		return err
	}
	ids := c.server.clientIDs(group)
	if len(ids) == 0 {
		return model.Refuse(remoting.SystemError, "the group %s has no members", group)
	}
	c.answerJSON(cmd.Header, map[string][]string{"consumerIdList": ids})
	return nil
}

// clientIDs lists a group's members in order. An id counts once, or a client that has reconnected
// before its old connection died would be given queues twice and take only one share.
func (s *Server) clientIDs(group string) (ids []string) {
	for _, m := range s.model.Consumers.Of(group) {
		ids = append(ids, m.ClientID)
	}
	return slices.Compact(ids)
}

func groupOf(cmd *remoting.Command) (string, error) {
	group := string(cmd.Field("consumerGroup"))
	return group, model.CheckGroupName(group)
}

// GroupChanged implements model.Peer.
func (c *conn) GroupChanged(group string) {
	if c.server.model.Group(group).NotifyChanges {
		c.Tell(remoting.Packet{Code: remoting.NotifyConsumerIDsChanged, Fields: map[string]string{"consumerGroup": group}})
	}
}
