package rocketmq

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

const (
	maxPopMessages = 1024
	// popFromFirst is the initMode that starts a new group at the oldest message.
	popFromFirst = 0
)

func readPop(cmd *remoting.Command) (p model.Pop, wait time.Duration, err error) {
	args := cmd.Args()
	sub := model.NewSubscription(string(cmd.Field("expType")), string(cmd.Field("exp")), 0)
	p = model.Pop{
		Topic:       string(args.Bytes("topic")),
		Group:       string(args.Bytes("consumerGroup")),
		Filter:      sub.Filter,
		MaxMessages: min(int(args.Int32("maxMsgNums")), maxPopMessages),
		MaxBytes:    maxPullBytes,
		Invisible:   milliseconds(args.Int64("invisibleTime"), model.MaxDelay),
		FromFirst:   args.Int32("initMode") == popFromFirst,
		Orderly:     string(cmd.Field("order")) == "true",
	}
	wait = milliseconds(args.OptionalInt64("pollTime"), maxPullWait)
	switch _, isRetry := model.GroupOfRetryTopic(p.Topic); {
	case args.Err() != nil:
		return p, 0, model.Invalid(args.Err())
	case p.MaxMessages <= 0 || p.Invisible == 0:
		return p, 0, model.Refuse(remoting.InvalidParameter, "maxMsgNums and invisibleTime must be positive")
	case isRetry:
		// The client would send its acks to another topic.
		return p, 0, model.Refuse(remoting.NoPermission, "a retry topic can only be pulled")
	}
	return p, wait, sub.Err
}

func (c *conn) pop(ctx context.Context, cmd *remoting.Command) (remoting.Packet, error) {
	p, wait, err := readPop(cmd)
	if err != nil {
		return remoting.Packet{}, err
	}
	var (
		buffers   pullBuffers
		leased    []broker.Seq
		remaining uint64
		offsets   = map[broker.Queue][]broker.Offset{}
	)
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	g, err := c.server.model.Pop(waiting, p, func(d *broker.Delivery) error {
		t := c.server.model.Broker.Topic(p.Topic)
		if t == nil {
			return broker.ErrTopicNotFound
		}
		err := c.appendMessage(&buffers, t, d.Record, d.Attempt-1, false)
		if err == nil {
			leased, remaining = append(leased, d.Seq), d.Remaining
			offsets[d.Queue] = append(offsets[d.Queue], d.Offset)
		}
		return err
	})
	if err != nil {
		return remoting.Packet{}, err
	}
	if ctx.Err() != nil {
		c.handBack(g, leased)
		return remoting.Packet{}, errClosing
	}

	answer := leaseAnswer(g, leased, p.Invisible)
	answer.Fields["restNum"], answer.Body = decimal(remaining), buffers.messages
	if len(leased) == 0 {
		answer.Code = remoting.PollingTimeout
	} else {
		answer.Fields["startOffsetInfo"], answer.Fields["msgOffsetInfo"] = describeOffsets(offsets)
	}
	return answer, nil
}

// handBack frees messages whose consumer has gone. If it fails, their leases run out.
func (c *conn) handBack(g *broker.Group, leased []broker.Seq) {
	batch := c.server.model.Broker.NewBatch()
	for _, seq := range leased {
		batch.HandBack(g, seq)
	}
	batch.Submit(nil)
}

// leaseAnswer is made once leases are durable, so that their deadline is no later than the answer says,
// even if another node's clock has set it.
func leaseAnswer(g *broker.Group, leased []broker.Seq, invisible time.Duration) remoting.Packet {
	popTime := time.Now().UnixMilli()
	if len(leased) > 0 {
		_, deadline := g.Lease(leased[len(leased)-1])
		popTime = max(popTime, time.Unix(0, deadline).Add(-invisible).UnixMilli())
	}
	return remoting.Packet{Fields: map[string]string{
		"popTime": decimal(popTime), "invisibleTime": decimal(invisible.Milliseconds()), "reviveQid": "0",
	}}
}

// describeOffsets returns the two lists from which the client builds each message's receipt. An entry
// starts with 0 for a message that is not from a retry topic.
func describeOffsets(offsets map[broker.Queue][]broker.Offset) (lowest, all string) {
	var lows, lists []string
	for _, q := range slices.Sorted(maps.Keys(offsets)) {
		list := fmt.Appendf(nil, "0 %d ", q)
		for _, offset := range offsets[q] {
			list = fmt.Appendf(list, "%d,", offset)
		}
		lows, lists = append(lows, fmt.Sprintf("0 %d %d", q, slices.Min(offsets[q]))), append(lists, string(bytes.TrimSuffix(list, []byte(","))))
	}
	return strings.Join(lows, ";"), strings.Join(lists, ";")
}
