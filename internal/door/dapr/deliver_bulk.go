package dapr

import (
	"cmp"
	"context"
	"slices"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/internal/door/dapr/app"
	"example.com/tribus/internal/door/dapr/policy"
)

const (
	defaultBulkSize = 100
	defaultBulkWait = time.Second
	// maxBatches is how many full batches a subscription has under way.
	maxBatches = 4
)

// gather returns the attempt of a bulk subscription, and how many must be able
// to run at once for batches to fill.
func (c *courier) gather() (concurrency int, attempt binder.Handler) {
	size := min(cmp.Or(max(c.sub.Bulk.MaxMessagesCount, 0), defaultBulkSize), maxConcurrency)
	wait := cmp.Or(time.Duration(max(c.sub.Bulk.MaxAwaitDurationMs, 0))*time.Millisecond, defaultBulkWait)
	calls := newTurns(c.config.Concurrency)
	return size * min(c.config.Concurrency, maxBatches), binder.Gather(size, wait, c.taking.Done(),
		func(ctx context.Context, batch []*binder.Delivery, outcomes []error) {
			if !calls.acquire(ctx) {
				app.SetAll(outcomes, binder.ErrHandedBack)
				return
			}
			defer calls.release()
			c.attemptAll(ctx, batch, outcomes)
		})
}

// A bulkParcel is a parcel and the place for its outcome.
type bulkParcel struct {
	parcel
	outcome *error
}

// A load is the parcels of one call. They share a topic and a path.
type load struct {
	parcels []*bulkParcel
	bytes   int
}

// attemptAll is attempt for a batch.
func (c *courier) attemptAll(ctx context.Context, batch []*binder.Delivery, outcomes []error) {
	type address struct{ topic, path string }
	var loads []*load
	filling := make(map[address]*load)
	parcels := make([]bulkParcel, len(batch))
	for i, d := range batch {
		p := &parcels[i]
		p.outcome = &outcomes[i]
		if outcomes[i] = c.pack(&p.parcel, d, new([]byte)); outcomes[i] != nil {
			continue
		}
		// An app that refuses a call for its size would refuse it for ever.
		to, size := address{p.Topic, p.Path}, len(p.CloudEvent)+metadata(d.Headers).size()
		l := filling[to]
		if l == nil || l.bytes+size > c.maxBulkBytes {
			l = new(load)
			filling[to], loads = l, append(loads, l)
		}
		l.parcels, l.bytes = append(l.parcels, p), l.bytes+size
	}

	for _, l := range loads {
		sent := false
		err := c.call(ctx, func(ctx context.Context) error {
			sent = true
			return c.sendLoad(ctx, l.parcels)
		})
		for _, p := range l.parcels {
			if !sent {
				*p.outcome = err
			}
		}
	}
}

// sendLoad sets the parcels' outcomes, and returns one that stands for the call.
func (c *courier) sendLoad(ctx context.Context, parcels []*bulkParcel) error {
	events := make([]*app.Event, 0, len(parcels))
	live := make([]*bulkParcel, 0, len(parcels))
	for _, p := range parcels {
		if p.isExpired() {
			*p.outcome = errExpired
		} else {
			events, live = append(events, &p.Event), append(live, p)
		}
	}
	if len(events) == 0 {
		return errExpired
	}
	outcomes := make([]error, len(events))
	c.to.deliverBulk(ctx, events, outcomes)
	for i, p := range live {
		*p.outcome = outcomes[i]
	}
	if i := slices.IndexFunc(outcomes, func(err error) bool { return outcomeOf(err) != policy.Succeeded }); i >= 0 {
		return outcomes[i]
	}
	return nil
}
