package dapr

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/internal/door/dapr/app"
)

// promptAttempts is how often a message comes straight back after its stream has
// ended. Then it backs off, as it may be what ends them, and would bar the rest.
const promptAttempts = 2

// settle turns the outcome of an attempt into the handler's answer to the binder.
func (c *courier) settle(ctx context.Context, d *binder.Delivery, err error) error {
	switch {
	case err == nil:
		return nil
	case wasCutShort(ctx, err):
		return c.giveBack(d, err)
	case isFinal(err):
		return c.drop(ctx, d, err)
	}

	inbound := c.component.policies.Load().inbound
	if delay, again := inbound.RetryDelay(d.Attempt, err); again && !errors.Is(err, errUnroutable) {
		c.warnRetry(d, err)
		return binder.RetryAfter(delay, err)
	}
	switch {
	case c.canDeadLetter(d):
		return c.deadLetter(ctx, d, err)
	case inbound.Retries() && c.canPark(d):
		return c.park(ctx, d, err)
	}
	c.warnRetry(d, err)
	return err
}

// wasCutShort reports whether an attempt failed through no fault of the message.
func wasCutShort(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, binder.ErrHandedBack) || errors.Is(err, app.ErrUnreachable) || errors.Is(err, app.ErrInterrupted)
}

// giveBack offers the message again at once, and stops taking more if the app
// has gone. The attempt counts only if the app may have seen it.
func (c *courier) giveBack(d *binder.Delivery, err error) error {
	switch {
	case errors.Is(err, binder.ErrHandedBack):
		return err
	case errors.Is(err, app.ErrUnreachable):
		c.taking.end()
		if c.to.lost != nil {
			c.to.lost()
		}
		return binder.ErrHandedBack
	case errors.Is(err, app.ErrInterrupted) && d.Attempt > promptAttempts:
		c.warnRetry(d, err)
		return err
	}
	return binder.RetryAfter(0, err)
}

// isFinal reports whether a message is not to be tried again, whatever the policy.
func isFinal(err error) bool {
	return errors.Is(err, app.ErrDropped) || errors.Is(err, app.ErrUnwanted) || errors.Is(err, errExpired) || errors.Is(err, errNoMatch)
}

func (c *courier) drop(ctx context.Context, d *binder.Delivery, reason error) error {
	if c.canDeadLetter(d) && !errors.Is(reason, app.ErrUnwanted) {
		return c.deadLetter(ctx, d, reason)
	}
	c.logger.Warn("dropped a message", "id", d.ID, "reason", reason)
	return nil
}

// canDeadLetter is false for a dead letter that the subscription's own wildcard
// matched, which would circle for ever.
func (c *courier) canDeadLetter(d *binder.Delivery) bool {
	return c.sub.hasDeadLetterTopic() && c.topicOf(d) != c.sub.DeadLetterTopic
}

// deadLetter copies the message to the dead-letter topic. If that fails the
// message stays where it is, to be tried again.
func (c *courier) deadLetter(ctx context.Context, d *binder.Delivery, reason error) error {
	letter, topic := d.Message, c.sub.DeadLetterTopic
	letter.Expires, letter.Moved = time.Time{}, true
	err := c.component.checkPublish(topic)
	if err == nil {
		err = c.component.publish(ctx, topic, &letter)
	}
	return c.moved(d, topic, reason, err)
}

// moved logs an attempt to move a message to another topic, and returns the
// handler's answer.
func (c *courier) moved(d *binder.Delivery, topic string, reason, err error) error {
	if err != nil {
		err = fmt.Errorf("%w, and it cannot be moved to %s: %w", reason, topic, err)
		c.warnRetry(d, err)
		return err
	}
	c.logger.Warn("gave up on a message", "id", d.ID, "attempt", d.Attempt, "to", topic, "reason", reason)
	return nil
}

// warnRetry logs one failure a second, as a broken app fails its whole backlog.
func (c *courier) warnRetry(d *binder.Delivery, err error) {
	if now := time.Now().Unix(); c.lastWarning.Swap(now) != now {
		c.logger.Warn("a message failed, and goes back to the broker", "id", d.ID, "attempt", d.Attempt, "error", err)
	}
}
