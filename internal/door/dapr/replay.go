package dapr

import (
	"cmp"
	"context"
	"time"

	"example.com/tribus/binder"
)

// replayIdle is the silence that tells a replay that nothing is left.
const replayIdle = time.Second

// unpark returns a parked message as it was before, and when it was parked.
func (c *courier) unpark(d *binder.Delivery) (*binder.Delivery, time.Time) {
	md, original := metadata(d.Headers), *d
	original.ID = cmp.Or(md.get("", parkedID), d.ID)
	original.Destination = c.component.TopicPrefix + cmp.Or(md.get("", parkedTopic), c.sub.Topic)
	original.Headers = unparkedHeaders(d)
	at, _ := time.Parse(time.RFC3339Nano, md.get("", parkedAt))
	return &original, at
}

// replayCounts says what became of the messages of a replay.
type replayCounts struct {
	Delivered int `json:"delivered"`
	Dropped   int `json:"dropped"`
	Parked    int `json:"parked"`
}

// fromOldest is for a parking topic on Kafka, whose component may have new groups start at the end.
var fromOldest = map[string]string{"initialOffset": "oldest"}

// replay offers the app each message that is parked now, once and in order. One
// that fails is parked again.
func (c *courier) replay() (replayCounts, error) {
	// One handler runs at a time, and these are read after the last.
	var counts replayCounts
	var failure error

	began, taking := time.Now(), newPhase(c.taking)
	defer taking.end()
	idle := time.AfterFunc(bindTimeout+replayIdle, taking.end)
	defer idle.Stop()
	bound := make(chan struct{})
	closed, err := c.component.consume(taking, c.parkingTopic(), binder.ConsumerConfig{Metadata: fromOldest}, func(ctx context.Context, d *binder.Delivery) error {
		<-bound
		idle.Stop()
		defer idle.Reset(replayIdle)
		original, at := c.unpark(d)
		// A time yet to come is another machine's clock, and must not bar the rest.
		if (at.Before(began) || at.After(time.Now())) && failure == nil {
			if failure = c.replayOne(ctx, original, &counts); failure == nil {
				return nil
			}
		}
		taking.end()
		return binder.ErrHandedBack
	})
	if err != nil {
		return counts, err
	}
	idle.Reset(replayIdle)
	close(bound)
	<-closed
	if failure == nil && c.taking.Err() != nil {
		failure = errRetired
	}
	return counts, failure
}

// replayOne returns an error if the message is still where it was.
func (c *courier) replayOne(ctx context.Context, d *binder.Delivery, counts *replayCounts) error {
	outcomes := make([]error, 1)
	if c.sub.Bulk.Enabled {
		c.attemptAll(ctx, []*binder.Delivery{d}, outcomes)
	} else {
		outcomes[0] = c.attempt(ctx, d)
	}
	switch err := outcomes[0]; {
	case err == nil:
		counts.Delivered++
		return nil
	case wasCutShort(ctx, err):
		return err
	case isFinal(err):
		counts.Dropped++
		return c.drop(ctx, d, err)
	default:
		counts.Parked++
		return c.park(ctx, d, err)
	}
}
