package rocketmq

import (
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// queueName is a queue as a request names it.
type queueName struct {
	topic string
	id    int
}

// messageQueue is a queue as a JSON body names it.
type messageQueue struct {
	Topic  string `json:"topic"`
	Broker string `json:"brokerName"`
	ID     int    `json:"queueId"`
}

// queue is a queue that can be read. In a topic that is not stored, it is empty.
type queue struct {
	model.Topic
	id broker.Queue
}

func readQueueName(args *remoting.Args) queueName {
	return queueName{topic: string(args.Bytes("topic")), id: int(args.Int32("queueId"))}
}

func (s *Server) queue(name queueName) (q queue, err error) {
	err = s.model.Confirm(func() (err error) {
		if q.Topic, err = s.model.Topic(name.topic); err == nil && !q.HasQueueID(name.id) {
			err = model.Refuse(remoting.InvalidParameter, "the topic %q has no queue %d: it has %d", name.topic, name.id, q.ReadQueues)
		}
		return err
	})
	q.id = broker.Queue(name.id)
	return q, err
}

// queueOf returns the queue that cmd names.
func (s *Server) queueOf(cmd *remoting.Command) (queue, error) {
	args := cmd.Args()
	name := readQueueName(&args)
	if err := args.Err(); err != nil {
		return queue{}, model.Invalid(err)
	}
	return s.queue(name)
}

// freshQueueOf is queueOf for an answer from which a consumer will start.
func (s *Server) freshQueueOf(cmd *remoting.Command) (queue, error) {
	q, err := s.queueOf(cmd)
	if err != nil {
		return q, err
	}
	return s.refreshed(q)
}

// refreshed returns a queue with all that any node has committed to it.
func (s *Server) refreshed(q queue) (queue, error) {
	if !s.model.Clustered() {
		return q, nil
	}
	if err := s.model.Refresh(q.Stored); err != nil {
		return q, err
	}
	return s.queue(queueName{q.Name, int(q.id)})
}

// bounds returns the first offset that is stored, and the next to be written.
func (q queue) bounds() (first, next int64) { return q.QueueRange(q.id) }

// read calls fn for each record from an offset on, until it returns false.
func (q queue) read(from int64, fn func(*broker.Record) bool) error {
	if q.Stored == nil {
		return nil
	}
	return q.Stored.ReadQueue(q.id, broker.Offset(from), fn)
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

// notify calls fn once, when the queue holds the offset.
func (q queue) notify(offset int64, fn func()) (stop func()) {
	if q.Stored == nil {
		return func() {}
	}
	return q.Stored.NotifyQueue(q.id, broker.Offset(offset), fn)
}
