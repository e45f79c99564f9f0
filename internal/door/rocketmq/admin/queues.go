package admin

import (
	"math"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
)

// storeMillis returns when the message at an offset was stored, or zero if the queue does not hold it.
func storeMillis(t *model.Topic, q broker.Queue, offset int64) (millis int64, err error) {
	if start, end := t.QueueRange(q); offset < start || offset >= end {
		return 0, nil
	}
	err = t.Stored.ReadQueue(q, broker.Offset(offset), func(r *broker.Record) bool {
		millis = time.Unix(0, r.Time).UnixMilli()
		return false
	})
	return millis, err
}

// storedSince counts the messages that a topic has taken since a time, from the oldest that it still has.
func storedSince(t *broker.Topic, since time.Time) (int64, error) {
	if t == nil {
		return 0, nil
	}
	state := t.State()
	if state.LastTime < since.UnixNano() {
		return 0, nil
	}
	from, err := t.SeqAt(since.UnixNano())
	return max(int64(state.Last)-int64(from)+1, 0), err
}

// nanos takes a time in milliseconds, where tools say Long.MAX_VALUE for no limit.
func nanos(millis int64) int64 {
	const perMilli = int64(time.Millisecond)
	return min(max(millis, 0), math.MaxInt64/perMilli-1) * perMilli
}
