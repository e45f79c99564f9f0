package rabbitmq

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/bits"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/fields"
)

const (
	// minRetrySpan keeps the shortest delays to one queue.
	minRetrySpan = 128 * time.Millisecond
	// retryQueueLife is how long an empty retry queue outlasts a group that is deletedWhenUnused.
	retryQueueLife = time.Hour
	// maxRetryDelay is about 24 days.
	maxRetryDelay = 1 << 31 * time.Millisecond
)

// retrySpan returns the longest delay in the retry queue that takes this one. A
// message leaves only from the head of a queue, so each takes delays within a factor
// of two, and none waits for more than twice its own.
func retrySpan(delay time.Duration) time.Duration {
	return time.Millisecond << bits.Len64(uint64((max(delay, minRetrySpan)-1)/time.Millisecond))
}

// declareRetryQueue makes a quorum queue, since only that kind keeps an expired
// message until its next queue has confirmed it.
func (c *consumer) declareRetryQueue(ch *amqp.Channel, name string, span time.Duration) error {
	arguments := amqp.Table{
		amqp.QueueTypeArg: amqp.QueueTypeQuorum, amqp.QueueOverflowArg: amqp.QueueOverflowRejectPublish,
		"x-dead-letter-strategy": "at-least-once", deadLetterExchangeArg: "", "x-dead-letter-routing-key": c.queue.name,
	}
	if c.queue.autoDelete {
		arguments[amqp.QueueTTLArg] = (span + retryQueueLife).Milliseconds()
	}
	return (&queue{name: name, durable: true, arguments: arguments}).declare(ch, false)
}

// sendRound puts a copy of a message at the back of the group's queue after a delay.
// It returns once the broker has the copy, and the original may be acknowledged.
func (c *consumer) sendRound(ctx context.Context, from *amqp.Delivery, d *binder.Delivery, failures int, delay time.Duration) error {
	l, err := c.binder.laneFor(c.queue.name).Get(ctx)
	if err != nil {
		return err
	}
	p, to := copyOf(from, d, failures), target{queue: c.queue.name}
	if delay = min(delay, maxRetryDelay); delay > 0 {
		span := retrySpan(delay)
		p.Expiration, to.queue = milliseconds(delay), fmt.Sprintf("%s.retry-%d", c.queue.name, span.Milliseconds())
		err = l.ensure(to, func() error { return c.declareRetryQueue(l.Channel, to.queue, span) })
	}
	if err = cmp.Or(err, l.conn.checkUnblocked()); err != nil {
		return err
	}
	f, err := l.send("", to.queue, &p, true)
	if err != nil {
		return err
	}
	return l.await(ctx, f)
}

// copyOf leaves out the user-id, which only its owner may send.
func copyOf(from *amqp.Delivery, d *binder.Delivery, failures int) amqp.Publishing {
	headers := make(amqp.Table, len(from.Headers)+1)
	maps.Copy(headers, from.Headers)
	maps.DeleteFunc(headers, func(name string, _ any) bool { return isReserved(name) })
	headers[failuresHeader] = int64(failures)
	// The delay takes the place of the message's own expiration, which a header keeps.
	if ttl, err := strconv.ParseUint(from.Expiration, 10, 32); err == nil && d.Expires.IsZero() {
		for name, value := range fields.Headers(&binder.Message{Expires: d.Time.Add(time.Duration(ttl) * time.Millisecond)}) {
			headers[name] = value
		}
	}
	return amqp.Publishing{
		Headers: headers, Body: from.Body, MessageId: cmp.Or(from.MessageId, d.ID), Timestamp: d.Time,
		ContentType: from.ContentType, ContentEncoding: from.ContentEncoding, DeliveryMode: from.DeliveryMode, Priority: from.Priority,
		CorrelationId: from.CorrelationId, ReplyTo: from.ReplyTo, Type: from.Type, AppId: from.AppId,
	}
}
