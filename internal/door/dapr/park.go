package dapr

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/tribus/binder"
)

// The headers that parking adds.
const (
	parkedPrefix = "Tribus-Parked-"
	parkedAt     = parkedPrefix + "At"
	parkedTopic  = parkedPrefix + "Topic"
	parkedID     = parkedPrefix + "Id"
	parkedReason = parkedPrefix + "Reason"
)

func (c *courier) parkingTopic() string { return c.sub.Topic + binder.ParkedInfix + c.component.group }

// isParked reports whether d comes from a parking topic. The header alone is on
// a message that someone has put back, and the name alone may be an app's own.
func isParked(d *binder.Delivery) bool {
	return strings.Contains(d.Destination, binder.ParkedInfix) && metadata(d.Headers).get("", parkedAt) != ""
}

// canPark is false for a broker that would drop the headers that mark a parked message.
func (c *courier) canPark(d *binder.Delivery) bool {
	return c.component.Binder.Capabilities().Has(binder.Headers) && !isParked(d)
}

// unparkedHeaders returns a copy of d's headers without those that parking adds.
func unparkedHeaders(d *binder.Delivery) []binder.Header {
	return slices.DeleteFunc(slices.Clone(d.Headers), func(h binder.Header) bool {
		return strings.EqualFold(h.Name[:min(len(h.Name), len(parkedPrefix))], parkedPrefix)
	})
}

// park moves a message that has run out of retries to the parking topic.
func (c *courier) park(ctx context.Context, d *binder.Delivery, reason error) error {
	parked := d.Message
	parked.Moved = true
	parked.Headers = append(unparkedHeaders(d),
		binder.Header{Name: parkedAt, Value: time.Now().UTC().Format(time.RFC3339Nano)},
		binder.Header{Name: parkedTopic, Value: c.topicOf(d)},
		binder.Header{Name: parkedID, Value: d.ID},
		binder.Header{Name: parkedReason, Value: fmt.Sprintf("%.500s", reason)})
	err := c.reserveParking(ctx)
	if err == nil {
		err = c.component.publish(ctx, c.parkingTopic(), &parked)
	}
	return c.moved(d, c.parkingTopic(), reason, err)
}

// reserveParking makes the app's group on the parking topic, so that the broker
// keeps a parked message until it is replayed.
func (c *courier) reserveParking(ctx context.Context) error {
	// Kafka keeps it anyway, and joining there would wait for the handler that is parking.
	if c.hasParkingLot.Load() || c.component.Foreign && c.component.Type == typeKafka {
		return nil
	}
	config := binder.ConsumerConfig{Destination: c.component.TopicPrefix + c.parkingTopic(), Group: c.component.group}
	consumer, err := c.component.Binder.BindConsumer(ctx, config, func(context.Context, *binder.Delivery) error { return binder.ErrHandedBack })
	if err != nil {
		return err
	}
	c.hasParkingLot.Store(true)
	return consumer.Close(ctx)
}
