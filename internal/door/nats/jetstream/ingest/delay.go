package ingest

import (
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/header"
	"example.com/tribus/internal/message"
)

const maxDelay = 366 * 24 * time.Hour

func (d *directives) delayed() bool { return anySet(d.delay, d.deliverAt) }

// directDelay refuses whatever depends on the place of a message, since a delayed one has none yet.
func (d *directives) directDelay(m *message.Message, o *broker.AppendOptions) (err error) {
	if !d.delayed() {
		return nil
	}
	if o.HoldUntil, err = d.holdUntil(m); err != nil {
		return err
	}
	if o.HoldUntil != 0 && (d.expectsPosition() || anySet(d.rollup, d.ttl, d.schedule, d.increment, d.batchID)) {
		return errDelay.With("it cannot be combined with an expected sequence or id, a rollup, a TTL, a schedule, a counter or a batch")
	}
	return nil
}

// holdUntil returns when a message is due, or zero for now. A delay is stored as the time at which it
// ends, so that passing the message on with its headers does not delay it again.
func (d *directives) holdUntil(m *message.Message) (int64, error) {
	if !d.delayed() {
		return 0, nil
	}
	now := time.Now()
	at, err := d.dueTime(now)
	switch {
	case err != nil:
		return 0, err
	case at.Sub(now) > maxDelay:
		return 0, errDelay.With("it is longer than a year")
	case len(d.delay) > 0:
		m.Header = header.From(nil, m, header.Delay+":").Add(header.DeliverAt, at.UTC().Format(time.RFC3339Nano)).End()
	}
	if !at.After(now) {
		return 0, nil
	}
	return at.UnixNano(), nil
}

func (d *directives) dueTime(now time.Time) (time.Time, error) {
	if len(d.delay) == 0 {
		at, err := time.Parse(time.RFC3339, string(d.deliverAt))
		if err != nil {
			return at, errDelay.With(header.DeliverAt + " is not an RFC 3339 time")
		}
		return at, nil
	}
	if len(d.deliverAt) > 0 {
		return now, errDelay.With("give " + header.Delay + " or " + header.DeliverAt + ", not both")
	}
	delay, err := time.ParseDuration(string(d.delay))
	if err != nil || delay < 0 {
		return now, errDelay.With(header.Delay + " is not a duration such as 90s or 2h30m")
	}
	return now.Add(delay), nil
}
