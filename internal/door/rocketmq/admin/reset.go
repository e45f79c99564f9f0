package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// unset is what tools send for a queue or an offset that they leave open.
const unset = -1

func (s *Server) resetOffset(_ context.Context, r *request) (remoting.Packet, error) {
	group, millis := r.required("group"), r.args.Int64("timestamp")
	queue, offset := r.numberOr("queueId", unset), r.numberOr("offset", unset)
	t, err := s.topic(r)
	if err != nil {
		return remoting.Packet{}, err
	}
	// A misspelt group would get a place, for which the topic would keep every message.
	if !slices.Contains(s.model.Groups(), group) {
		return remoting.Packet{}, model.Refuse(remoting.SubscriptionGroupNotExist, "the group %.255q does not exist: make it with updateSubGroup", group)
	}
	var to map[broker.Queue]int64
	if queue < 0 {
		to, err = offsetsAt(&t, group, millis, r.isSet("isForce"))
	} else {
		to, err = offsetInQueue(&t, queue, offset, millis)
	}
	if err != nil {
		return remoting.Packet{}, err
	}

	var table queueTable
	for _, q := range slices.Sorted(maps.Keys(to)) {
		table.add(s.queue(&t, q), to[q])
	}
	answer, err := remoting.BodyPacket(object("offsetTable", table.text()))
	if err != nil {
		return answer, err
	}
	reset := func() error {
		s.logger.Info("an admin tool is resetting a group", "group", group, "topic", t.Name, "offsets", to)
		if s.resetBroadcasters(&t, group, millis, answer.Body) {
			return nil
		}
		return s.model.Reset(&t, group, to)
	}
	if queue >= 0 {
		return answer, reset() // This goes to one broker only.
	}
	return answer, s.model.Once(fmt.Sprintln("reset", group, t.Name, millis, r.isSet("isForce")), reset)
}

// resetBroadcasters tells the members that keep their own offsets, and reports whether there are only such.
func (s *Server) resetBroadcasters(t *model.Topic, group string, millis int64, offsets []byte) (only bool) {
	members, told := s.subscribers(group, t.Name), 0
	for _, m := range members {
		if client, ok := m.Peer.(remoting.Caller); ok && m.MessageModel == model.Broadcasting {
			told++
			client.Tell(remoting.Packet{Code: remoting.ResetClientOffset, Body: offsets, Fields: map[string]string{
				"topic": t.Name, "group": group, "timestamp": strconv.FormatInt(millis, 10), "isForce": "true",
			}})
		}
	}
	return told > 0 && told == len(members)
}

// offsetAt returns a queue's first offset at or after a time, or its end for a negative time.
func offsetAt(t *model.Topic, q broker.Queue, millis int64) (int64, error) {
	if _, end := t.QueueRange(q); millis < 0 || end == 0 {
		return end, nil
	}
	return t.OffsetAt(q, nanos(millis))
}

// offsetsAt moves no queue forward unless it may skip messages.
func offsetsAt(t *model.Topic, group string, millis int64, maySkip bool) (map[broker.Queue]int64, error) {
	current, err := t.Progress(group)
	if err != nil {
		return nil, err
	}
	to := map[broker.Queue]int64{}
	for q := range broker.Queue(t.ReadQueues) {
		if to[q], err = offsetAt(t, q, millis); err != nil {
			return nil, err
		}
		if !maySkip && current[q] != model.NoOffset {
			to[q] = min(to[q], current[q])
		}
	}
	return to, nil
}

func offsetInQueue(t *model.Topic, queue, offset, millis int64) (_ map[broker.Queue]int64, err error) {
	if queue >= int64(t.ReadQueues) {
		return nil, model.Refuse(remoting.InvalidParameter, "the topic %s has %d queues to read, and so no queue %d", t.Name, t.ReadQueues, queue)
	}
	q := broker.Queue(queue)
	if start, end := t.QueueRange(q); offset == unset {
		offset, err = offsetAt(t, q, millis)
	} else if offset < start || offset > end {
		err = model.Refuse(remoting.InvalidParameter, "queue %d of %s has offsets %d to %d, not %d", q, t.Name, start, end, offset)
	}
	return map[broker.Queue]int64{q: offset}, err
}

func (s *Server) cloneOffsets(_ context.Context, r *request) (remoting.Packet, error) {
	from, group := r.required("srcGroup"), r.required("destGroup")
	if err := cmp.Or(r.err(), model.CheckGroupName(group)); err != nil {
		return remoting.Packet{}, err
	}
	only := r.text("topic")
	return remoting.Packet{}, s.model.Once(fmt.Sprintln("clone", from, group, only), func() error { return s.clone(from, group, only) })
}

// clone copies a group's places to another, in one topic unless that is empty.
func (s *Server) clone(from, group, only string) error {
	for _, t := range s.model.Topics() {
		if only != "" && only != t.Name || t.Name == model.RetryTopic(from) || !slices.Contains(t.Groups(), from) {
			continue
		}
		offsets, err := t.Progress(from)
		to := map[broker.Queue]int64{}
		for q, offset := range offsets {
			if offset != model.NoOffset {
				to[broker.Queue(q)] = offset
			}
		}
		if err == nil {
			err = s.model.Reset(&t, group, to)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
