package rocketmq

import (
	"cmp"
	"context"
	"fmt"
	"math/bits"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

const maxBatchAcks = 1 << 12

// receipt is what a consumer knows of a message that it has popped. The tags are a batch ack's.
type receipt struct {
	Group     string `json:"c"`
	Topic     string `json:"t"`
	Queue     int    `json:"q"`
	Offset    int64  `json:"so"`
	PopTime   int64  `json:"pt"`
	Invisible int64  `json:"it"`
}

func readReceipt(cmd *remoting.Command) (receipt, error) {
	args := cmd.Args()
	r := receipt{Group: string(args.Bytes("consumerGroup")), Topic: string(args.Bytes("topic")), Queue: int(args.Int32("queueId")), Offset: args.Int64("offset")}
	extraInfo := args.Bytes("extraInfo")
	if err := args.Err(); err != nil {
		return r, model.Invalid(err)
	}
	if _, err := fmt.Sscan(string(extraInfo), new(int64), &r.PopTime, &r.Invisible); err != nil {
		return r, model.Refuse(remoting.InvalidParameter, "extraInfo does not start with an offset, a pop time and an invisible time")
	}
	return r, nil
}

// lease is a message in flight. A nil group stands for one that is already finished with.
type lease struct {
	group *broker.Group
	seq   broker.Seq
}

// leaseOf refuses a receipt whose message has since gone to another consumer, which is the case if its
// lease ends later than the receipt says.
func (s *Server) leaseOf(r receipt) (l lease, err error) {
	t, err := s.model.Topic(r.Topic)
	if err != nil {
		return l, err
	}
	g := s.model.Leases(r.Topic, r.Group)
	if g == nil || r.Queue < 0 || r.Queue >= broker.MaxQueues || r.Offset < 0 {
		return l, errNotPopped(r)
	}
	q := queue{t, broker.Queue(r.Queue)}
	if _, next := q.bounds(); r.Offset >= next {
		return l, errNotPopped(r)
	}
	err = q.read(r.Offset, func(found *broker.Record) bool {
		if int64(found.Offset) == r.Offset {
			l.seq = found.Seq
		}
		return false
	})
	if err != nil || l.seq == 0 {
		return l, err
	}
	switch attempts, deadline := g.Lease(l.seq); {
	case attempts == 0 && g.Finished(l.seq):
		return l, nil
	case attempts == 0:
		return l, errNotPopped(r)
	case time.Unix(0, deadline).UnixMilli() > r.PopTime+r.Invisible:
		return l, model.Refuse(remoting.NoMessage, "the receipt is stale: the message has been popped again, or its invisible time was changed")
	}
	return lease{g, l.seq}, nil
}

func errNotPopped(r receipt) error {
	return model.Refuse(remoting.NoMessage, "the group %.255q has not popped offset %d of queue %d in %q", r.Group, r.Offset, r.Queue, r.Topic)
}

// addAcks takes every receipt that is valid, and reports the first that is not.
func (s *Server) addAcks(batch *broker.Batch, receipts ...receipt) error {
	leases := make([]lease, len(receipts))
	err := s.model.Confirm(func() (first error) {
		for i, r := range receipts {
			var err error
			leases[i], err = s.leaseOf(r)
			first = cmp.Or(first, err)
		}
		return first
	})
	for _, l := range leases {
		if l.group != nil {
			batch.Ack(l.group, l.seq)
		}
	}
	return err
}

func (c *conn) ack(cmd *remoting.Command) error {
	r, err := readReceipt(cmd)
	if err != nil {
		return err
	}
	return c.commits.add(cmd.Header, func(batch *broker.Batch) error { return c.server.addAcks(batch, r) })
}

func (c *conn) batchAck(cmd *remoting.Command) error {
	var body struct {
		Acks []struct {
			receipt
			// Offsets has a bit for each message from the receipt's offset on, lowest first.
			Offsets []byte `json:"b"`
		} `json:"acks"`
	}
	if err := decodeBody(cmd, &body); err != nil {
		return err
	}
	var receipts []receipt
	for _, run := range body.Acks {
		for i, set := range run.Offsets {
			for ; set != 0; set &= set - 1 {
				if len(receipts) == maxBatchAcks {
					return model.Refuse(remoting.InvalidParameter, "a batch may acknowledge at most %d messages", maxBatchAcks)
				}
				r := run.receipt
				r.Offset += int64(8*i + bits.TrailingZeros8(set))
				receipts = append(receipts, r)
			}
		}
	}
	return c.commits.add(cmd.Header, func(batch *broker.Batch) error { return c.server.addAcks(batch, receipts...) })
}

// changeInvisibleTime extends a lease, or sets the time of a retry.
func (c *conn) changeInvisibleTime(_ context.Context, cmd *remoting.Command) (answer remoting.Packet, err error) {
	args := cmd.Args()
	invisible := milliseconds(args.Int64("invisibleTime"), model.MaxDelay)
	if err := args.Err(); err != nil {
		return answer, model.Invalid(err)
	}
	r, err := readReceipt(cmd)
	if err != nil {
		return answer, err
	}
	var l lease
	err = c.server.model.Confirm(func() (err error) {
		l, err = c.server.leaseOf(r)
		return err
	})
	if l.group == nil {
		return answer, cmp.Or(err, model.Refuse(remoting.NoMessage, "the group has finished with the message"))
	}
	batch := c.server.model.Broker.NewBatch()
	batch.Nak(l.group, l.seq, invisible)
	err = batch.Commit()
	return leaseAnswer(l.group, []broker.Seq{l.seq}, invisible), err
}
