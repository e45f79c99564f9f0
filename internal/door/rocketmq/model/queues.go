package model

import "example.com/tribus/internal/broker"

// These read a topic that may not be stored, and is then empty.

// QueueRange returns the first offset that a queue has stored, and the next to be written.
func (t *Topic) QueueRange(q broker.Queue) (first, next int64) {
	if t.Stored == nil {
		return 0, 0
	}
	lo, hi := t.Stored.QueueRange(q)
	return int64(lo), int64(hi)
}

// OffsetAt returns the offset of a queue's first message stored at or after a time in Unix nanoseconds.
func (t *Topic) OffsetAt(q broker.Queue, nanos int64) (int64, error) {
	if t.Stored == nil {
		return 0, nil
	}
	offset, err := t.Stored.OffsetAt(q, nanos)
	return int64(offset), err
}

// HasQueueID reports whether routes name a queue.
func (t *Topic) HasQueueID(id int) bool { return id >= 0 && id < max(t.ReadQueues, t.WriteQueues) }

// HasQueue is false for a queue that exists only in routes. It reads as empty, and keeps no offsets.
func (t *Topic) HasQueue(q broker.Queue) bool {
	if t.Stored == nil || int(q) < t.WriteQueues {
		return t.Stored != nil
	}
	_, next := t.QueueRange(q)
	return next > 0
}

// poppedQueues counts the queues that were taken away too, since pops read those as well.
func (t *Topic) poppedQueues() int {
	queues := broker.MaxQueues
	for queues > t.ReadQueues && !t.HasQueue(broker.Queue(queues-1)) {
		queues--
	}
	return queues
}
