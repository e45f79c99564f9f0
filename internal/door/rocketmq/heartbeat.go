package rocketmq

import (
	"cmp"
	"encoding/json"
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
