package rocketmqclient

import (
	"context"
	"slices"

	"example.com/tribus/internal/door/rocketmq/remoting"
)

// A Member is one client in one group.
type Member struct {
	ClientID string `json:"clientId"`
	Group    string `json:"consumerGroup"`
}

// A Subscription is a topic in a consumer's heartbeat. Other members' pulls are
// filtered by the one with the highest Version.
type Subscription struct {
	Topic      string   `json:"topic"`
	Type       string   `json:"expressionType"`
	Expression string   `json:"subString"`
	Tags       []string `json:"tagsSet"`
	TagHashes  []int32  `json:"codeSet"`
	Version    int64    `json:"subVersion"`
}

// JoinConsumers makes m a member at one broker, for as long as the connection lasts
// and this is repeated every two minutes.
func (c *Client) JoinConsumers(ctx context.Context, address string, m Member, subscriptions []Subscription) error {
	return c.tell(ctx, address, request{code: remoting.HeartBeat, body: encode(fields{"clientID": m.ClientID, "consumerDataSet": []fields{{
		"groupName": m.Group, "consumeType": "CONSUME_PASSIVELY", "messageModel": "CLUSTERING", "consumeFromWhere": "CONSUME_FROM_FIRST_OFFSET",
		"subscriptionDataSet": subscriptions,
	}}})})
}

// JoinProducers is JoinConsumers for a producer, which the broker may then ask about the group's transactions.
func (c *Client) JoinProducers(ctx context.Context, address string, m Member) error {
	return c.tell(ctx, address, request{code: remoting.HeartBeat, body: encode(fields{"clientID": m.ClientID, "producerDataSet": []fields{{"groupName": m.Group}}})})
}

// Consumers returns the client ids of a group's members, in order.
func (c *Client) Consumers(ctx context.Context, address, group string) ([]string, error) {
	var body struct{ ConsumerIDList []string }
	err := c.ask(ctx, address, request{code: remoting.GetConsumerListByGroup, fields: fields{"consumerGroup": group}}, &body)
	if Refused(err, remoting.SystemError) { // which is how a broker says that there are none
		return nil, nil
	}
	slices.Sort(body.ConsumerIDList)
	return slices.Compact(body.ConsumerIDList), err
}

type lockBody struct {
	Member
	Queues []QueueID `json:"mqSet"`
}

// Lock takes or renews the locks on queues of one broker, and returns those that m now holds.
func (c *Client) Lock(ctx context.Context, address string, m Member, queues []QueueID) ([]QueueID, error) {
	var body struct{ LockOKMQSet []QueueID }
	err := c.ask(ctx, address, request{code: remoting.LockBatchMQ, body: encode(lockBody{m, queues})}, &body)
	return body.LockOKMQSet, err
}

// Unlock gives up a queue's lock, if m holds it.
func (c *Client) Unlock(ctx context.Context, q Queue, m Member) error {
	return c.tell(ctx, q.Address, request{code: remoting.UnlockBatchMQ, body: encode(lockBody{m, []QueueID{q.QueueID}})})
}

// A Half names a message that waits for its transaction's verdict.
type Half struct {
	Address, Group, UniqueKey string
	Handle, Offset            int64
	// Asked is set if the broker has asked for the verdict.
	Asked bool
}

// EndTransaction commits a half message, or else rolls it back.
func (c *Client) EndTransaction(ctx context.Context, h Half, commit bool) error {
	verdict := remoting.FlagRolledBack
	if commit {
		verdict = remoting.FlagCommitted
	}
	return c.tell(ctx, h.Address, request{code: remoting.EndTransaction, fields: fields{
		"producerGroup": h.Group, "commitLogOffset": h.Handle, "tranStateTableOffset": h.Offset, "commitOrRollback": verdict,
		"fromTransactionCheck": h.Asked, "msgId": h.UniqueKey, "transactionId": h.UniqueKey,
	}})
}
