package rocketmq

import (
	"bytes"
	"math"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

func (c *conn) updateOffset(cmd *remoting.Command) error {
	group, err := groupOf(cmd)
	if err != nil {
		return err
	}
	q, err := c.server.queueOf(cmd)
	if err != nil {
		return err
	}
	added, err := c.addOffset(cmd, group, q)
	switch {
	case err != nil:
		return err
	case added:
		cm := c.commits.current()
		cm.await(awaitedRequest{header: cmd.Header, first: cm.batch.Len() - 1})
	default:
		c.answer(cmd.Header, nil)
	}
	return nil
}

// addOffset adds the request's commitOffset to the current commit, unless
// storing it would change nothing: idle consumers repeat theirs every 5 seconds.
func (c *conn) addOffset(cmd *remoting.Command, group string, q queue) (added bool, err error) {
	args := cmd.Args()
	offset := args.Int64("commitOffset")
	if !q.HasQueue(q.id) && offset > 0 {
		if q, err = c.server.refreshed(q); err != nil {
			return false, err
		}
	}
	switch {
	case args.Err() != nil:
		return false, model.Invalid(args.Err())
	case offset < 0:
		return false, model.Refuse(remoting.InvalidParameter, "commitOffset is negative")
	case !q.HasQueue(q.id) && offset > 0:
		return false, model.Refuse(remoting.InvalidParameter, "queue %d of %s is empty, so it has no offset %d", q.id, q.Name, offset)
	case !q.HasQueue(q.id), c.server.model.HasReset(&q.Topic, group, q.id):
		return false, nil
	}
	// An offset still on its way could replace the stored one, so this check
	// comes first.
	if c.commits.unsettledOffsets.Load() == 0 && q.Committed(group, q.id) == offset {
		return false, nil
	}
	cm := c.commits.current()
	cm.batch.CommitOffset(q.Stored, model.GroupName(group), q.id, broker.Offset(offset))
	cm.offsets++
	c.commits.unsettledOffsets.Add(1)
	return true, nil
}

func (c *conn) queryOffset(cmd *remoting.Command) error {
	group, err := groupOf(cmd)
	if err != nil {
		return err
	}
	q, err := c.server.freshQueueOf(cmd)
	if err != nil {
		return err
	}
	if c.commits.unsettledOffsets.Load() > 0 {
		c.commits.settle() // clients commit one-way, and then read it back
	}
	offset, err := q.ProgressIn(group, q.id)
	if err != nil {
		return err
	}
	found := offset != model.NoOffset
	if !found && string(cmd.Field("setZeroIfNotFound")) != "false" {
		if found, err = q.isYoung(); err != nil {
			return err
		}
	}
	if !found {
		return model.Refuse(remoting.QueryNotFound, "the group %s has no offset for this queue", group)
	}
	c.answerInt(cmd.Header, "offset", max(offset, 0))
	return nil
}

func (q queue) isYoung() (bool, error) {
	if first, next := q.bounds(); first > 0 || next == 0 {
		return next == 0, nil
	}
	oldest, err := q.oldest()
	return time.Since(oldest) < model.YoungAge, err
}

func (c *conn) searchOffset(cmd *remoting.Command) error {
	q, err := c.server.freshQueueOf(cmd)
	if err != nil {
		return err
	}
	args := cmd.Args()
	const maxMillis = math.MaxInt64/int64(time.Millisecond) - 1
	at := time.UnixMilli(min(max(args.Int64("timestamp"), 0), maxMillis))
	if err := args.Err(); err != nil {
		return model.Invalid(err)
	}
	// The upper boundary is the last message at or before the time.
	upper := bytes.EqualFold(cmd.Field("boundaryType"), []byte("upper"))
	if upper {
		at = at.Add(time.Millisecond)
	}
	offset, err := q.OffsetAt(q.id, at.UnixNano())
	if err != nil {
		return err
	}
	if first, _ := q.bounds(); upper {
		offset = max(offset-1, first)
	}
	c.answerInt(cmd.Header, "offset", offset)
	return nil
}

func (c *conn) queueBound(cmd *remoting.Command) error {
	q, err := c.server.freshQueueOf(cmd)
	if err != nil {
		return err
	}
	offset, next := q.bounds()
	if cmd.Code == remoting.GetMaxOffset {
		offset = next
	}
	c.answerInt(cmd.Header, "offset", offset)
	return nil
}

func (c *conn) earliestStoreTime(cmd *remoting.Command) error {
	q, err := c.server.freshQueueOf(cmd)
	if err != nil {
		return err
	}
	oldest, err := q.oldest()
	if err != nil {
		return err
	}
	c.answerInt(cmd.Header, "timestamp", max(oldest.UnixMilli(), -1))
	return nil
}
