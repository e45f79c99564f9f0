package rocketmq

import (
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// queueName is a queue as a request names it.
type queueName struct {
	topic string
	id    int
}

// queue is a queue that can be read. A nil topic is a retry topic that nothing
// was ever stored in: it reads as empty, so that a group costs no topic.
type queue struct {
	topic *broker.Topic
	id    broker.Queue
}

func readQueueName(args *remoting.Args) queueName {
	return queueName{topic: string(args.Bytes("topic")), id: int(args.Int32("queueId"))}
}

func (s *Server) queue(name queueName) (queue, error) {
	q := queue{topic: s.topic(name.topic), id: broker.Queue(name.id)}
	queues := 1
	if q.topic != nil {
		queues = q.topic.Config().Queues
	} else if !isRetryTopic(name.topic) {
		return q, refuse(remoting.TopicNotExist, "the topic %.255q does not exist", name.topic)
	}
	if name.id < 0 || name.id >= queues {
		return q, refuse(remoting.InvalidParameter, "the topic %q has no queue %d: it has %d", name.topic, name.id, queues)
	}
	return q, nil
}

// queueOf returns the queue that cmd names.
func (s *Server) queueOf(cmd *remoting.Command) (queue, error) {
	args := cmd.Args()
	name := readQueueName(&args)
	if err := args.Err(); err != nil {
		return queue{}, invalid(err)
	}
	return s.queue(name)
}

// bounds returns the first offset that is stored, and the next to be written.
func (q queue) bounds() (first, next int64) {
	if q.topic == nil {
		return 0, 0
	}
	lo, hi := q.topic.QueueRange(q.id)
	return int64(lo), int64(hi)
}

// read calls fn for each record from an offset on, until it returns false.
func (q queue) read(from int64, fn func(*broker.Record) bool) error {
	if q.topic == nil {
		return nil
	}
	return q.topic.ReadQueue(q.id, broker.Offset(from), fn)
}

// oldest returns when the first stored message arrived, or the zero time.
func (q queue) oldest() (at time.Time, err error) {
	first, _ := q.bounds()
	err = q.read(first, func(r *broker.Record) bool {
		at = time.Unix(0, r.Time)
		return false
	})
	return at, err
}

// offsetAt returns the offset of the first message stored at or after a time.
func (q queue) offsetAt(at time.Time) (int64, error) {
	if q.topic == nil {
		return 0, nil
	}
	offset, err := q.topic.OffsetAt(q.id, at.UnixNano())
	return int64(offset), err
}

func (q queue) committed(group string) (int64, bool) {
	if q.topic == nil {
		return 0, false
	}
	offset, ok := q.topic.CommittedOffset(groupName(group), q.id)
	return int64(offset), ok
}

// notify calls fn once, when the queue holds the offset.
func (q queue) notify(offset int64, fn func()) (stop func()) {
	if q.topic == nil {
		return func() {}
	}
	return q.topic.NotifyQueue(q.id, broker.Offset(offset), fn)
}

func groupName(group string) broker.GroupName { return broker.GroupName{Door: "rocketmq", Name: group} }
