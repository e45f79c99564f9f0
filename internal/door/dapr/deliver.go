package dapr

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/internal/door/dapr/envelope"
)

// errDropped marks the outcomes after which a message is not tried again.
var errDropped = errors.New("message dropped")

var errExpired = fmt.Errorf("%w: it has expired", errDropped)

// A courier takes the messages of one subscription to the app.
type courier struct {
	session *session
	logger  *slog.Logger
	sub     *subscription
	path    string
	raw     bool

	lastRetryLog atomic.Int64 // Unix seconds
}

// newCourier returns the courier of a subscription that has passed its check.
func newCourier(se *session, sub *subscription) *courier {
	raw, _ := sub.rawPayload()
	return &courier{
		session: se,
		logger:  se.logger.With("topic", sub.Topic),
		sub:     sub,
		path:    escape("/"+strings.TrimPrefix(sub.path(), "/"), unfitForTarget),
		raw:     raw,
	}
}

// deliver is the subscription's binder.Handler.
func (c *courier) deliver(ctx context.Context, d *binder.Delivery) error {
	err := c.attempt(ctx, d)
	switch {
	case err == nil:
		return nil
	case isUnreachable(err):
		// The app never saw the message, so it is no dead letter.
		c.session.end()
		return err
	case ctx.Err() != nil:
		return err
	case c.sub.DeadLetterTopic != "":
		return c.deadLetter(ctx, d, err)
	case errors.Is(err, errDropped):
		c.logger.Warn("dropped a message", "id", d.ID, "reason", err)
		return nil
	}
	c.logRetry(d, err)
	return err
}

// attempt offers the message to the app once, and returns nil if it was taken.
func (c *courier) attempt(ctx context.Context, d *binder.Delivery) error {
	app := c.session.app
	// The wait for a turn comes first, as the message may expire during it.
	if err := app.acquireTurn(c.session.ctx); err != nil {
		return err
	}
	defer app.releaseTurn()

	scratch := getScratch()
	defer scratch.release()
	event, summary := c.event(d, scratch)
	if now := time.Now(); d.Expired(now) || !summary.Expiration.IsZero() && now.After(summary.Expiration) {
		return errExpired
	}

	call := app.newCall(http.MethodPost, c.path)
	defer call.release()
	setDeliveryHeaders(&call.request.Header, c.sub.Pubsub, summary.Trace, &d.Message)
	call.request.SetBodyRaw(event)
	if err := app.do(ctx, call); err != nil {
		return err
	}
	return verdict(call.response.StatusCode(), call.response.Body())
}

// event returns the CloudEvent that the app gets for d. It is d's body if that
// already is one, and is otherwise built in scratch.
func (c *courier) event(d *binder.Delivery, scratch *scratch) ([]byte, envelope.Summary) {
	headers := metadata(d.Headers)
	attributes := envelope.Attributes{ID: d.ID, Topic: c.sub.Topic, Pubsub: c.sub.Pubsub, Trace: headers.trace("", envelope.Trace{})}
	if c.raw {
		attributes.ContentType = envelope.Binary
	} else {
		// Dapr takes any object for an envelope, and apps that publish their own
		// with rawPayload rely on it.
		sentRaw, _ := headers.rawPayload()
		claimed := envelope.Is(d.ContentType, envelope.CloudEvent)
		if summary, ok := envelope.Inspect(d.Body); ok && (claimed || sentRaw || summary.Conforms) {
			if summary.Parent == "" && attributes.Parent != "" {
				summary.Trace = attributes.Trace
			}
			return d.Body, summary
		}
		attributes.Time, attributes.ContentType = d.Time, d.ContentType
		if claimed || d.ContentType == "" {
			attributes.ContentType = envelope.Sniff(d.Body)
		}
		// A CloudEvent in binary mode has its attributes in the headers.
		headers.override(&attributes, "ce-")
		headers.override(&attributes, "ce_")
	}
	scratch.event = envelope.Wrap(scratch.event, &attributes, d.Body)
	return scratch.event, envelope.Summary{Trace: attributes.Trace}
}

// verdict is Dapr's table of an app's answers: nil to acknowledge, errDropped to
// drop, and any other error to fail.
func verdict(statusCode int, body []byte) error {
	switch {
	case statusCode == http.StatusNotFound:
		return fmt.Errorf("%w: the app answered with status 404; check the subscription's route", errDropped)
	case statusCode < 200 || statusCode > 299:
		return fmt.Errorf("the app answered with status %d", statusCode)
	}
	switch status := answerStatus(body); status {
	case "", "SUCCESS":
		return nil
	case "DROP":
		return fmt.Errorf("%w: the app answered DROP", errDropped)
	case "RETRY":
		return errors.New("the app answered RETRY")
	default:
		return fmt.Errorf("the app answered %.64q, which is not SUCCESS, RETRY or DROP", status)
	}
}

// answerStatus returns the status in the first JSON value of body, if any.
func answerStatus(body []byte) string {
	body = bytes.TrimSpace(body)
	if len(body) == 0 || string(body) == `{"status":"SUCCESS"}` {
		return ""
	}
	var answer struct{ Status string }
	if json.NewDecoder(bytes.NewReader(body)).Decode(&answer) != nil {
		return ""
	}
	return answer.Status
}

// deadLetter copies the message to the dead-letter topic. If that fails the
// message stays where it is, to be tried again.
func (c *courier) deadLetter(ctx context.Context, d *binder.Delivery, reason error) error {
	letter := d.Message
	letter.Expires = time.Time{}
	if err := c.session.component.publish(ctx, c.sub.DeadLetterTopic, &letter); err != nil {
		err = fmt.Errorf("%w, and it cannot be dead-lettered: %w", reason, err)
		c.logRetry(d, err)
		return err
	}
	c.logger.Info("dead-lettered a message", "id", d.ID, "to", c.sub.DeadLetterTopic, "reason", reason)
	return nil
}

// logRetry logs one failure a second, as a broken app fails its whole backlog.
func (c *courier) logRetry(d *binder.Delivery, err error) {
	if now := time.Now().Unix(); c.lastRetryLog.Swap(now) != now {
		c.logger.Warn("a message failed and will be retried", "id", d.ID, "attempt", d.Attempt, "error", err)
	}
}
