package consumer

import (
	"cmp"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/consumer/spec"
)

// replay spaces the messages that a consumer found when it started as they were spaced when stored.
type replay struct {
	// through is the last of those messages, or zero if they are not to be spaced.
	through broker.Seq
	// A message stored at storedOrigin, in Unix nanoseconds, is delivered at origin.
	origin       time.Time
	storedOrigin int64
	resumeAt     time.Time
}

func newReplay(t *broker.Topic, config *spec.Config) replay {
	if config.ReplayPolicy != spec.ReplayOriginal {
		return replay{}
	}
	return replay{through: t.State().Last}
}

// replaySlack is a gap too small to wait for.
const replaySlack = time.Millisecond

func (r *replay) admits(d *broker.Delivery, now time.Time) bool {
	if d.Seq > r.through || d.Attempt > 1 {
		return true
	}
	if !r.origin.IsZero() {
		if due := r.origin.Add(time.Duration(d.Time - r.storedOrigin)); due.Sub(now) > replaySlack {
			r.resumeAt = due
			return false
		} else if due.After(now) {
			return true
		}
	}
	r.origin, r.storedOrigin = now, d.Time
	return true
}

// rate is a bucket of tokens, which holds enough for one message of the largest size.
type rate struct {
	// bitsPerSecond is zero if there is no limit.
	bitsPerSecond uint64
	// fullAt is when the bucket will be full again.
	fullAt   time.Time
	resumeAt time.Time
}

// defaultBurstBytes is the size of the bucket if the stream does not limit its messages.
const defaultBurstBytes = 1 << 20

func (r *rate) admits(size int, now time.Time, t *broker.Topic) bool {
	if r.bitsPerSecond == 0 {
		return true
	}
	if r.fullAt.Before(now) {
		r.fullAt = now
	}
	spare := max(cmp.Or(t.Config().MaxMessageBytes, defaultBurstBytes)-size, 0)
	if r.resumeAt = r.fullAt.Add(-r.timeFor(spare)); r.resumeAt.After(now) {
		return false
	}
	r.fullAt = r.fullAt.Add(r.timeFor(size))
	return true
}

func (r *rate) timeFor(bytes int) time.Duration {
	return time.Duration(min(8*float64(bytes)/float64(r.bitsPerSecond)*float64(time.Second), 1<<62))
}
