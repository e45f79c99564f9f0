package dapr

import (
	"context"
	"errors"
	"strings"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/internal/door/dapr/app"
	"example.com/tribus/internal/door/dapr/envelope"
	"example.com/tribus/internal/door/dapr/policy"
)

var errExpired = errors.New("the message has expired")

// A parcel is a message that has been made ready and routed.
type parcel struct {
	app.Event
	expiration time.Time // of its envelope
}

func (p *parcel) isExpired() bool {
	if p.Expires.IsZero() && p.expiration.IsZero() {
		return false
	}
	now := time.Now()
	return p.Expired(now) || !p.expiration.IsZero() && now.After(p.expiration)
}

// attempt offers a message to the app once, and returns nil if it was taken.
func (c *courier) attempt(ctx context.Context, d *binder.Delivery) error {
	scratch := getScratch()
	defer scratch.release()
	p := &scratch.parcel
	if err := c.pack(p, d, &scratch.event); err != nil {
		return err
	}
	return c.call(ctx, func(ctx context.Context) error {
		if p.isExpired() {
			return errExpired
		}
		return c.to.Deliver(ctx, &p.Event)
	})
}

// call runs send when the app has room and the inbound policy allows it. That
// can take long, so send must look at the expiry again.
func (c *courier) call(ctx context.Context, send func(context.Context) error) error {
	inbound := c.component.policies.Load().inbound
	for {
		if !c.to.turns.acquire(c.taking) {
			return binder.ErrHandedBack
		}
		var err error
		refusal := inbound.Try(ctx, func(ctx context.Context) policy.Outcome {
			err = send(ctx)
			return outcomeOf(err)
		})
		c.to.turns.release()
		switch {
		case refusal == nil:
			return err
		case c.sub.hasDeadLetterTopic():
			return refusal
		case !inbound.AwaitBreaker(c.taking):
			return binder.ErrHandedBack
		}
	}
}

func outcomeOf(err error) policy.Outcome {
	switch {
	case err == nil || errors.Is(err, app.ErrDropped) || errors.Is(err, app.ErrUnwanted):
		return policy.Succeeded
	case errors.Is(err, errExpired) || errors.Is(err, app.ErrUnreachable) || errors.Is(err, app.ErrInterrupted) || errors.Is(err, binder.ErrHandedBack):
		return policy.Untried
	}
	return policy.Failed
}

// topicOf returns the app's name for the topic that d was published to.
func (c *courier) topicOf(d *binder.Delivery) string {
	return strings.TrimPrefix(d.Destination, c.component.TopicPrefix)
}

// pack fills p for d. If d needs an envelope, that goes in buf.
func (c *courier) pack(p *parcel, d *binder.Delivery, buf *[]byte) (err error) {
	*p = parcel{Event: app.Event{Delivery: d, Pubsub: c.sub.PubSub, Topic: c.topicOf(d), Raw: c.sub.raw}}
	p.enclose(buf)
	if p.isExpired() {
		return errExpired
	}
	p.Path, err = c.sub.route(p.CloudEvent)
	return err
}

// enclose sets the CloudEvent that the app gets. It is the message's body if
// that already is one.
func (p *parcel) enclose(buf *[]byte) {
	headers := metadata(p.Headers)
	p.Trace = headers.trace("", envelope.Trace{})
	attributes := envelope.Attributes{ID: p.ID, Topic: p.Topic, Pubsub: p.Pubsub, Trace: p.Trace, ContentType: envelope.Binary}
	if !p.Raw {
		// Dapr takes any object for an envelope, and apps that publish their own
		// with rawPayload rely on it.
		sentRaw, _ := headers.rawPayload()
		claimed := envelope.Is(p.ContentType, envelope.CloudEvent)
		if summary, ok := envelope.Inspect(p.Body); ok && (claimed || sentRaw || summary.Conforms) {
			if summary.Parent != "" || p.Trace == (envelope.Trace{}) {
				p.Trace = summary.Trace
			}
			p.CloudEvent, p.expiration = p.Body, summary.Expiration
			return
		}
		attributes.Time, attributes.ContentType = p.Time, p.ContentType
		if claimed || p.ContentType == "" {
			attributes.ContentType = envelope.Sniff(p.Body)
		}
		// A CloudEvent in binary mode has its attributes in the headers.
		headers.override(&attributes, "ce-")
		headers.override(&attributes, "ce_")
	}
	*buf = envelope.Wrap(*buf, &attributes, p.Body)
	p.CloudEvent, p.Trace = *buf, attributes.Trace
}
