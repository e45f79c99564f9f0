package jetstream

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/binder"
)

// pullMaxAckPending is how many failing messages it takes to hold up a group.
const pullMaxAckPending = 1 << 16

// A durable is a consumer on the server. Either pull or push is set.
type durable struct {
	pull js.Consumer
	push js.PushConsumer
	info *js.ConsumerInfo
}

// shortestLease returns the least time for which the server waits for news of a message.
func (d *durable) shortestLease() time.Duration {
	return slices.Min(append([]time.Duration{d.info.Config.AckWait}, d.info.Config.BackOff...))
}

var unfitForName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// uniqueName is readable, and its hash keeps apart what reads the same.
func uniqueName(first, second string) string {
	hash := sha256.Sum256(fmt.Appendf(nil, "%q%q", first, second))
	return fmt.Sprintf("%.100s_%x", unfitForName.ReplaceAllString(first+"_"+second, "-"), hash[:6])
}

// ensureDurable makes the consumer, or brings it into line with the settings.
func (b *Binder) ensureDurable(ctx context.Context, c binder.ConsumerConfig) (*durable, error) {
	stream := b.settings.stream
	if stream == "" {
		var err error
		if stream, err = b.api.StreamNameBySubject(ctx, c.Destination); err != nil {
			return nil, fmt.Errorf("no stream is known to capture the subject %q: %w", c.Destination, err)
		}
	}
	config, err := b.durableConfig(ctx, stream, c)
	if err != nil {
		return nil, fmt.Errorf("stream %q: %w", stream, err)
	}
	d := new(durable)
	if config.DeliverSubject == "" {
		if d.pull, err = b.api.CreateOrUpdateConsumer(ctx, stream, config); err == nil {
			d.info = d.pull.CachedInfo()
		}
	} else if d.push, err = b.api.CreateOrUpdatePushConsumer(ctx, stream, config); err == nil {
		d.info = d.push.CachedInfo()
	}
	if err != nil {
		return nil, fmt.Errorf("consumer %q of stream %q: %w", config.Durable, stream, err)
	}
	return d, nil
}

func (b *Binder) durableConfig(ctx context.Context, stream string, c binder.ConsumerConfig) (js.ConsumerConfig, error) {
	wanted := b.settings.consumer
	wanted.FilterSubject = c.Destination
	if wanted.Durable == "" {
		wanted.Durable = uniqueName(c.Group, c.Destination)
		// Pulling does the work of these.
		wanted.DeliverGroup, wanted.FlowControl, wanted.IdleHeartbeat = "", false, 0
	} else {
		// Not random, so that instances which start together agree.
		wanted.DeliverSubject = nats.InboxPrefix + uniqueName(stream, wanted.Durable)
	}

	existing, err := b.lookUp(ctx, stream, wanted.Durable)
	if errors.Is(err, js.ErrConsumerNotFound) {
		if wanted.DeliverSubject == "" {
			wanted.MaxAckPending = cmp.Or(wanted.MaxAckPending, pullMaxAckPending)
		}
		return wanted, nil
	}
	if err != nil {
		return wanted, err
	}
	return adopt(existing, wanted)
}

func (b *Binder) lookUp(ctx context.Context, stream, name string) (*js.ConsumerInfo, error) {
	pull, err := b.api.Consumer(ctx, stream, name)
	if err == nil {
		return pull.CachedInfo(), nil
	}
	if !errors.Is(err, js.ErrNotPullConsumer) {
		return nil, err
	}
	push, err := b.api.PushConsumer(ctx, stream, name)
	if err != nil {
		return nil, err
	}
	return push.CachedInfo(), nil
}

// adopt keeps an existing consumer's place, and whatever the settings do not mention.
func adopt(existing *js.ConsumerInfo, wanted js.ConsumerConfig) (js.ConsumerConfig, error) {
	c := existing.Config
	pushes := c.DeliverSubject != ""
	switch {
	case c.FilterSubject != wanted.FilterSubject:
		return c, fmt.Errorf("consumer %q reads %q, and one durableName cannot serve %q too", c.Durable, c.FilterSubject, wanted.FilterSubject)
	case c.AckPolicy != js.AckExplicitPolicy:
		return c, fmt.Errorf("%w: the ackPolicy of consumer %q is not explicit", errors.ErrUnsupported, c.Durable)
	case pushes && c.DeliverGroup != wanted.DeliverGroup:
		return c, fmt.Errorf("the queueGroupName of consumer %q is %q", c.Durable, c.DeliverGroup)
	case existing.PushBound && c.DeliverGroup == "":
		return c, fmt.Errorf("consumer %q is in use, and sharing it needs a queueGroupName", c.Durable)
	}
	c.AckWait, c.MaxDeliver = cmp.Or(wanted.AckWait, c.AckWait), cmp.Or(wanted.MaxDeliver, c.MaxDeliver)
	c.MaxAckPending, c.RateLimit = cmp.Or(wanted.MaxAckPending, c.MaxAckPending), cmp.Or(wanted.RateLimit, c.RateLimit)
	c.Replicas, c.MemoryStorage = cmp.Or(wanted.Replicas, c.Replicas), wanted.MemoryStorage || c.MemoryStorage
	if pushes {
		c.FlowControl, c.IdleHeartbeat = wanted.FlowControl || c.FlowControl, cmp.Or(wanted.IdleHeartbeat, c.IdleHeartbeat)
	}
	if wanted.BackOff != nil {
		c.BackOff = wanted.BackOff
	}
	return c, nil
}
