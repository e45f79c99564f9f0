package consumer

import (
	"time"

	"example.com/tribus/internal/door/nats/jetstream/consumer/spec"
)

// pullGrace is added to a pull consumer's threshold, for a client that pulls at just that interval.
// nats-server adds between a tenth of a second and a second.
const pullGrace = 500 * time.Millisecond

// watchInactivity reports whether the consumer has been unused for its threshold, and otherwise asks
// for a turn when it may have been. It needs the mutex held.
func (c *consumer) watchInactivity() (unused bool) {
	config := c.config.Load()
	if config.InactiveThreshold == 0 || config.IsPush() && c.audience.attended() {
		return false
	}
	if c.audience.attended() {
		// Nothing tells of a pull whose client has gone, so it is looked at again.
		c.lastActive = c.now
	}
	deadline := expiry(config, c.lastActive)
	if acked := expiry(config, time.Unix(0, c.lastAck.Load())); acked.After(deadline) {
		deadline = acked
	}
	if !c.now.Before(deadline) && !config.IsPush() {
		// A client that is working on a message is not gone.
		if leasedUntil, err := c.group.LeasedUntil(); err == nil {
			deadline = expiry(config, time.Unix(0, leasedUntil))
		}
	}
	if c.now.Before(deadline) {
		c.waits.until(deadline)
		return false
	}
	return true
}

func expiry(config *spec.Config, lastActive time.Time) time.Time {
	if !config.IsPush() {
		lastActive = lastActive.Add(pullGrace)
	}
	return lastActive.Add(config.InactiveThreshold)
}

// expire deletes the consumer, if it is still unused once no update can come in between.
func (c *consumer) expire() {
	defer c.service.registry.lockAdmin(c.group.Topic())()
	if !c.turn() {
		return
	}
	if err := c.delete(); err != nil && !c.group.Deleted() {
		c.service.logger.Error("cannot delete an inactive consumer", "stream", c.Stream, "consumer", c.Consumer, "error", err)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.lastActive = time.Now()
		c.kick()
	}
}
