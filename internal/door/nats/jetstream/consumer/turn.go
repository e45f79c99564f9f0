package consumer

import (
	"errors"
	"time"

	"example.com/tribus/internal/broker"
)

const (
	// A turn delivers at most this much, so that statuses and requests for info are not kept waiting.
	maxTurnMessages = 1024
	maxTurnBytes    = 4 << 20

	// A consumer that cannot read its next message tries again after a pause that doubles.
	minRetryDelay = 100 * time.Millisecond
	maxRetryDelay = 30 * time.Second

	// A group that seems ready may yield nothing. If it keeps doing so, the consumer does not spin.
	maxEmptyTakes  = 16
	emptyTakeDelay = 10 * time.Millisecond
)

// turn does what there is to do now, and arranges to be called when there is more. It reports whether
// the consumer seems to have outlived its inactive threshold.
func (c *consumer) turn() (unused bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.group.Deleted() {
		c.end(true)
	}
	if c.ended {
		return false
	}
	c.now = time.Now()
	c.waits.clear()
	c.recallPulls(statusLeadershipChange, c.stranded)
	if c.followLeadership() {
		c.audience.prepare()
		c.audience.conclude(c.serve())
		unused = c.watchInactivity()
	} else {
		c.standBy()
	}
	c.out.Flush()
	c.waits.arm(c.now)
	return unused
}

// serve delivers what it may, and reports whether nothing more is about to be delivered.
func (c *consumer) serve() (exhausted bool) {
	if c.holdsBack() || !c.audience.attended() {
		return true
	}
	if c.now.Before(c.retry.at) {
		c.waits.until(c.retry.at)
		return true
	}
	exhausted, err := c.deliver()
	if err == nil {
		c.retry = retry{}
		return exhausted
	}
	if errors.Is(err, broker.ErrGroupNotFound) {
		c.kick()
		return false
	}
	if errors.Is(err, broker.ErrUnavailable) || errors.Is(err, broker.ErrOutcomeUnknown) {
		// This node is losing the lead, which brings a turn of its own.
		c.retry.at = c.now.Add(minRetryDelay)
		c.waits.until(c.retry.at)
		return false
	}
	c.retry.delay = min(max(2*c.retry.delay, minRetryDelay), maxRetryDelay)
	c.retry.at = c.now.Add(c.retry.delay)
	c.waits.until(c.retry.at)
	c.service.logger.Error("a consumer cannot deliver its next message",
		"stream", c.Stream, "consumer", c.Consumer, "retry_in", c.retry.delay, "error", err)
	return true
}

// retry is when a consumer that has failed tries again.
type retry struct {
	at    time.Time
	delay time.Duration
}

// holdsBack reports whether the consumer is paused, and announces the end of a pause.
func (c *consumer) holdsBack() bool {
	config, was := c.config.Load(), c.paused
	if c.paused = c.now.Before(config.PausedUntil()); c.paused {
		c.waits.until(config.PausedUntil())
	} else if was {
		c.advisePause(config)
	}
	return c.paused
}

func (c *consumer) deliver() (exhausted bool, err error) {
	o, err := c.outlook()
	if err != nil {
		return false, err
	}
	if c.now.Before(c.replay.resumeAt) {
		c.waits.until(c.replay.resumeAt)
		return false, nil
	}
	limit := min(c.audience.demand(&o), maxTurnMessages)
	if limit == 0 {
		c.emptyTakes = 0
		return true, nil
	}
	if o.Ready {
		taken, err := c.take(limit)
		c.goOn(taken)
		return false, err
	}
	c.emptyTakes = 0
	c.waits.add(c.group.Notify(c.kick))
	// Messages that wait only for room among the unacknowledged are about to be delivered.
	limited := c.group.Config().MaxInFlight
	return o.Remaining == 0 || limited == 0 || o.InFlight < limited, nil
}

// goOn asks for the next turn, which finds out whether there is more and who wants it.
func (c *consumer) goOn(taken int) {
	if c.emptyTakes++; taken > 0 {
		c.emptyTakes = 0
	}
	if c.emptyTakes > maxEmptyTakes {
		c.waits.until(c.now.Add(emptyTakeDelay))
	} else {
		c.kick()
	}
}

// outlook is the group's, and notes on the way what info needs for the ack floor.
func (c *consumer) outlook() (broker.Outlook, error) {
	c.out.Flush()
	o, err := c.group.Outlook()
	if err == nil && o.InFlight == 0 {
		c.settled, c.hasSettled = sequences{Consumer: o.Deliveries, Stream: o.Passed}, true
		c.samples.forget()
	}
	return o, err
}

func (c *consumer) take(limit int) (int, error) {
	config, room := c.config.Load(), maxTurnBytes
	sampling := c.samples.percent.Load() > 0
	taken, err := c.group.TakeHere(limit, func(d *broker.Delivery) bool {
		if room <= 0 || !c.replay.admits(d, c.now) {
			return false
		}
		m := c.frame.build(d, config.HeadersOnly)
		if sampling {
			c.samples.consider(d.Seq, c.now)
		}
		room -= sizeOf(m)
		return c.audience.offer(d, m)
	})
	c.frame.release()
	if taken > 0 {
		c.lastActive, c.lastDelivery = c.now, c.now
	}
	return taken, err
}
