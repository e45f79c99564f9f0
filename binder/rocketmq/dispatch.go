package rocketmq

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
)

// delayLevels are RocketMQ's default ones, from level 1.
var delayLevels = []time.Duration{
	time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 3 * time.Minute, 4 * time.Minute, 5 * time.Minute, 6 * time.Minute, 7 * time.Minute, 8 * time.Minute, 9 * time.Minute,
	10 * time.Minute, 20 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour,
}

const deadLetterLevel = -1

// levelFor returns the lowest level that waits long enough, or else the highest.
func levelFor(delay time.Duration) int {
	i, _ := slices.BinarySearch(delayLevels, delay)
	return min(i+1, len(delayLevels))
}

const (
	// strayPatience is how long a retry waits for its topic's consumer, after one has been bound or closed.
	strayPatience = 30 * time.Second
	strayInterval = 100 * time.Millisecond
	strayDelay    = 10 * time.Minute
	// handBackPause keeps a handler that hands everything back from spinning.
	handBackPause = 10 * time.Millisecond
)

// dispatch hands a message out, and reports false if the feed must stop before it.
func (f *feed) dispatch(ctx context.Context, m received) bool {
	if !f.awaitRoom(ctx, m.QueueOffset) {
		return false
	}
	s := f.subscription
	switch {
	case s == nil:
		if s = f.acquireForRetry(ctx, m); s == nil {
			return f.postponeStray(ctx, m)
		}
	case !s.wants(m):
		return true
	case !s.acquire(ctx):
		return false
	}
	f.begin(m.QueueOffset)
	if f.ordered() {
		return f.deliver(ctx, s, m)
	}
	f.handlers.Go(func() {
		if !f.deliver(ctx, s, m) {
			// The offset cannot pass it, so only a new feed can hand it out again.
			f.stop()
		}
	})
	return true
}

// acquireForRetry returns the subscription that a retry is for with a slot taken, or nil.
func (f *feed) acquireForRetry(ctx context.Context, m received) *subscription {
	for {
		topics, changed := f.member.byTopic()
		local := topics[m.properties[propertyRetryTopic]]
		if local != nil && local[0].acquire(ctx) {
			return local[0]
		}
		if local == nil && time.Since(changed) > strayPatience || !running.Sleep(ctx, strayInterval) {
			return nil
		}
	}
}

// postponeStray gets a retry of a topic that has no consumer here out of the others' way.
func (f *feed) postponeStray(ctx context.Context, m received) bool {
	return f.insist(ctx, "cannot postpone a retry; trying again", func(ctx context.Context) error {
		return f.member.client.SendBack(ctx, f.Queue, f.member.Group, m.StoredMessage, levelFor(strayDelay), math.MaxInt32)
	})
}

// deliver calls the handler until the message is finished, and reports whether it is.
// It is called with a slot, and gives that back.
func (f *feed) deliver(ctx context.Context, s *subscription, m received) bool {
	d, err := m.delivery(s.config.Destination, f.member.settings.contentType)
	if err != nil {
		f.member.warnings.Warn("delivering the body of "+d.ID+" as it is stored", err)
	}
	for {
		pause, finished := f.attempt(ctx, s, m, &d)
		if finished {
			f.finish(m.QueueOffset)
			s.release()
			return true
		}
		if !f.ordered() {
			// It keeps its slot, which bounds how many messages wait here.
			if running.Sleep(s.taking, pause) && ctx.Err() == nil {
				continue
			}
			s.release()
			return false
		}
		// Its queue waits with it, so it can leave the slot to the others.
		s.release()
		if !running.Sleep(ctx, pause) || !f.awaitRoom(ctx, m.QueueOffset) || !s.acquire(ctx) {
			return false
		}
	}
}

// attempt calls the handler once. If the message must be tried again here, it says after how long.
func (f *feed) attempt(ctx context.Context, s *subscription, m received, d *binder.Delivery) (pause time.Duration, finished bool) {
	lent := *d
	err := s.handler(s.handling, &lent)
	switch {
	case err == nil:
		return 0, true
	case errors.Is(err, binder.ErrHandedBack) || s.handling.Err() != nil:
		return handBackPause, false
	}
	settings, delay := f.member.settings, s.config.Backoff.DelayAfter(d.Attempt, err)
	level, exhausted := levelFor(delay), d.Attempt > settings.maxRetries
	d.Attempt++
	if exhausted {
		level = deadLetterLevel
	} else if f.ordered() && (d.Key != "" || settings.orderly) {
		return delay, false
	}
	// If the broker has not taken it back by the time that it is due, it is retried here.
	for due := time.Now().Add(delay); ; {
		err := f.member.client.SendBack(context.Background(), f.Queue, f.member.Group, m.StoredMessage, level, settings.maxRetries)
		if err == nil {
			return 0, true
		}
		f.member.warnings.Warn("cannot send a failed message back; trying again", err)
		if !running.Sleep(s.taking, retryInterval) || ctx.Err() != nil || time.Now().After(due) {
			return 0, false
		}
	}
}
