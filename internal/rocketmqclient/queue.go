package rocketmqclient

import (
	"cmp"
	"context"
	"time"

	"example.com/tribus/internal/door/rocketmq/remoting"
)

// A Filter is a subscription's expression, and the language that it is in.
type Filter struct{ Type, Expression string }

// Everything is the filter that every message passes.
var Everything = Filter{"TAG", "*"}

// A Pull asks for messages from an offset on. It moves no group.
type Pull struct {
	Group  string
	Filter Filter
	Offset int64
	Count  int
	// Wait is how long the broker may wait for a first message.
	Wait time.Duration
}

// Pull returns the messages, which may be none, and the offset to go on from. For an
// offset that is outside the queue, that is the nearer end.
func (c *Client) Pull(ctx context.Context, q Queue, p Pull) (messages []remoting.StoredMessage, next int64, err error) {
	const mayWait, hasSubscription = 2, 4
	flags := hasSubscription
	if p.Wait > 0 {
		flags |= mayWait
	}
	answer, err := c.call(ctx, q.Address, request{
		code: remoting.PullMessage, wait: p.Wait,
		fields: q.with(fields{
			"consumerGroup": p.Group, "queueOffset": p.Offset, "maxMsgNums": p.Count, "sysFlag": flags, "commitOffset": 0,
			"suspendTimeoutMillis": p.Wait.Milliseconds(), "subscription": p.Filter.Expression, "expressionType": p.Filter.Type, "subVersion": 0,
		}),
		also: []remoting.Code{remoting.PullNotFound, remoting.PullRetryImmediately, remoting.PullOffsetMoved},
	})
	if err != nil {
		return nil, 0, err
	}
	args := answer.Args()
	next = args.Int64("nextBeginOffset")
	messages, err = remoting.CutStoredMessages(answer.Body)
	return messages, next, cmp.Or(err, args.Err())
}

func (c *Client) offset(ctx context.Context, q Queue, code remoting.Code, more fields) (int64, error) {
	answer, err := c.call(ctx, q.Address, request{code: code, fields: q.with(more)})
	if err != nil {
		return 0, err
	}
	args := answer.Args()
	offset := args.Int64("offset")
	return offset, args.Err()
}

// First returns the offset of a queue's oldest message.
func (c *Client) First(ctx context.Context, q Queue) (int64, error) {
	offset, err := c.offset(ctx, q, remoting.GetMinOffset, nil)
	return max(offset, 0), err
}

// End returns the offset that a queue's next message will get.
func (c *Client) End(ctx context.Context, q Queue) (int64, error) {
	return c.offset(ctx, q, remoting.GetMaxOffset, nil)
}

// OffsetAt returns the offset of the first message stored at or after a time.
func (c *Client) OffsetAt(ctx context.Context, q Queue, at time.Time) (int64, error) {
	return c.offset(ctx, q, remoting.SearchOffsetByTimestamp, fields{"timestamp": at.UnixMilli()})
}

// Committed returns a group's place in a queue, or zero if it has none.
func (c *Client) Committed(ctx context.Context, q Queue, group string) (offset int64, found bool, err error) {
	offset, err = c.offset(ctx, q, remoting.QueryConsumerOffset, fields{"consumerGroup": group, "setZeroIfNotFound": false})
	if Refused(err, remoting.QueryNotFound) {
		return 0, false, nil
	}
	return offset, err == nil, err
}

// Commit sets a group's place in a queue.
func (c *Client) Commit(ctx context.Context, q Queue, group string, offset int64) error {
	return c.tell(ctx, q.Address, request{code: remoting.UpdateConsumerOffset, fields: q.with(fields{"consumerGroup": group, "commitOffset": offset})})
}

// SendBack has the broker copy a message to the group's retry topic, after a delay
// level, or to its dead letters once it has been retried maxRetries times.
func (c *Client) SendBack(ctx context.Context, q Queue, group string, m *remoting.StoredMessage, level, maxRetries int) error {
	return c.tell(ctx, q.Address, request{code: remoting.ConsumerSendMsgBack, fields: fields{
		"group": group, "offset": m.Handle, "delayLevel": level, "maxReconsumeTimes": maxRetries, "originTopic": m.Topic, "bname": q.Broker, "unitMode": false,
	}})
}
