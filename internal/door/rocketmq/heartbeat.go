package rocketmq

import (
	"cmp"
	"encoding/json"

	"example.com/tribus/internal/door/rocketmq/remoting"
)

const (
	maxJSONBodyBytes = 1 << 20
	maxClientIDBytes = 255
)

// heartbeatBody leaves out producer groups, which matter only to transactions
// and replies, and tagsSet and codeSet, which repeat subString.
type heartbeatBody struct {
	ClientID   string `json:"clientID"`
	WithoutSub bool   `json:"withoutSub"`
	Consumers  []struct {
		Group         string             `json:"groupName"`
		Subscriptions []subscriptionData `json:"subscriptionDataSet"`
	} `json:"consumerDataSet"`
}

type subscriptionData struct {
	Topic          string `json:"topic"`
	Expression     string `json:"subString"`
	ExpressionType string `json:"expressionType"`
	Version        int64  `json:"subVersion"`
	ClassFilter    bool   `json:"classFilterMode"`
}

func (d subscriptionData) parse() subscription {
	filter, err := parseFilter(d.ExpressionType, d.Expression, d.ClassFilter)
	return subscription{filter: filter, version: d.Version, err: err}
}

// heapBytes is roughly what keeping the subscription costs.
func (d subscriptionData) heapBytes() int {
	const overhead, perExpressionByte = 128, 8
	return overhead + len(d.Topic) + perExpressionByte*len(d.Expression)
}

func decodeBody(cmd *remoting.Command, into any) error {
	if len(cmd.Body) > maxJSONBodyBytes {
		return refuse(remoting.InvalidParameter, "the body of this request may be at most %d bytes long", maxJSONBodyBytes)
	}
	if err := json.Unmarshal(cmd.Body, into); err != nil {
		return refuse(remoting.InvalidParameter, "the body is not the JSON that this request takes: %.200v", err)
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
	if body.ClientID == "" || len(body.ClientID) > maxClientIDBytes {
		return refuse(remoting.InvalidParameter, "clientID must be 1 to %d bytes long", maxClientIDBytes)
	}
	if body.WithoutSub {
		return refuse(remoting.InvalidParameter, "heartbeats without subscriptions (withoutSub) are not supported")
	}
	var refused error
	members := make(map[string]*member)
	for _, consumer := range body.Consumers {
		if err := checkGroupName(consumer.Group); err != nil {
			refused = err
			continue
		}
		m := &member{group: consumer.Group, clientID: body.ClientID, subscriptions: make(map[string]subscription)}
		for _, data := range consumer.Subscriptions {
			sub := data.parse()
			refused = cmp.Or(refused, sub.err)
			m.subscriptions[data.Topic] = sub
			m.bytes += data.heapBytes()
		}
		members[m.group] = m
	}
	if err := cmp.Or(c.server.members.renew(c, body.ClientID, members), refused); err != nil {
		return err
	}
	c.answer(cmd.Header, nil)
	return nil
}

func (c *conn) unregister(cmd *remoting.Command) error {
	c.commits.settle() // whoever takes over must find the offsets it left
	c.server.members.leave(c, string(cmd.Field("consumerGroup")))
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
	if err := body.Subscription.parse().err; err != nil {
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
	ids := c.server.members.clientIDs(group)
	if len(ids) == 0 {
		return refuse(remoting.SystemError, "the group %s has no members", group)
	}
	body, _ := json.Marshal(map[string][]string{"consumerIdList": ids}) // strings cannot fail
	c.answer(cmd.Header, body)
	return nil
}

func groupOf(cmd *remoting.Command) (string, error) {
	group := string(cmd.Field("consumerGroup"))
	return group, checkGroupName(group)
}

// notifyGroupChanged implements peer. Every client reads JSON headers.
func (c *conn) notifyGroupChanged(group string) {
	f := remoting.StartFrame(nil, remoting.OneWayRequest(remoting.NotifyConsumerIDsChanged, remoting.JSON), "")
	f.Text("consumerGroup", group)
	c.write(f.Finish(nil))
}
