package rocketmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/message"
	"example.com/tribus/internal/rocketmqclient"
)

const (
	// A batch is never compressed, so a message that the client would compress goes alone.
	maxBatchedBodyBytes = 4 << 10
	maxBatchBytes       = 512 << 10
	// maxQueuesAtOnce is how many requests of one call are in flight.
	maxQueuesAtOnce = 16
)

type producer struct {
	binder    *Binder
	topic     string
	hasTimers atomic.Bool
}

// An outgoing message is ready to be sent.
type outgoing struct {
	*primitive.Message
	placement
	// index is its place in the call.
	index, size int
	// delayed is set if it asks the broker to hold it back.
	delayed bool
}

func (o *outgoing) goesAlone() bool { return o.delayed || len(o.Body) >= maxBatchedBodyBytes }

// Publish implements [binder.Producer].
func (p *producer) Publish(ctx context.Context, m *binder.Message) error {
	o, err := p.prepare(ctx, m)
	if err == nil {
		_, err = p.binder.sender.send(ctx, o.placement, o.Message)
	}
	return err
}

// PublishAll sends a batch to each queue. The messages that have no key share one.
func (p *producer) PublishAll(ctx context.Context, messages []binder.Message) []error {
	outcomes := make(running.Outcomes, len(messages))
	var prepared []outgoing
	for i := range messages {
		var o outgoing
		if o, outcomes[i] = p.prepare(ctx, &messages[i]); outcomes[i] == nil {
			o.index = i
			prepared = append(prepared, o)
		}
	}
	merge, byQueue := p.binder.sender.merger(p.topic), make(map[placement][]outgoing)
	// Delayed messages take their places later, so they go last and split no batch.
	for _, delayed := range []bool{false, true} {
		for _, o := range prepared {
			if o.delayed == delayed {
				byQueue[merge(o.placement)] = append(byQueue[merge(o.placement)], o)
			}
		}
	}
	var sends errgroup.Group
	sends.SetLimit(maxQueuesAtOnce)
	for _, list := range byQueue {
		sends.Go(func() error { p.sendInOrder(ctx, list, outcomes); return nil })
	}
	_ = sends.Wait()
	if !slices.ContainsFunc(outcomes, func(err error) bool { return err != nil }) {
		return nil
	}
	return outcomes
}

func (p *producer) sendInOrder(ctx context.Context, list []outgoing, outcomes []error) {
	for len(list) > 0 {
		batch := []*primitive.Message{list[0].Message}
		for size := list[0].size; len(batch) < len(list) && size < maxBatchBytes && !list[0].goesAlone() && !list[len(batch)].goesAlone(); {
			size += list[len(batch)].size
			batch = append(batch, list[len(batch)].Message)
		}
		_, err := p.binder.sender.send(ctx, list[0].placement, batch...)
		for _, o := range list[:len(batch)] {
			outcomes[o.index] = err
		}
		list = list[len(batch):]
	}
}

func (p *producer) prepare(ctx context.Context, m *binder.Message) (outgoing, error) {
	properties, err := writeProperties(m)
	if err = cmp.Or(p.binder.consumers.Usable(ctx), m.Check(p.binder.Capabilities()), err); err != nil {
		return outgoing{}, err
	}
	// A frame that is too large would end the connection, and others' sends with it.
	if len(m.Body) > remoting.MaxPacketBodyBytes-8*remoting.MaxPropertiesBytes {
		return outgoing{}, fmt.Errorf("a body of %d bytes does not fit in a RocketMQ frame", len(m.Body))
	}
	if properties[propertyDeliverAt] != "" {
		if err := p.requireTimers(ctx); err != nil {
			return outgoing{}, err
		}
	}
	// The client gives none to the messages of a batch, and its own repeat between containers.
	properties[message.UniqueKey] = strings.ToUpper(strings.ReplaceAll(uuid.NewString(), "-", ""))

	o := outgoing{Message: primitive.NewMessage(p.topic, m.Body), size: len(m.Body) + propertyBytes(properties)}
	if len(m.Body) == 0 {
		o.Body, properties[propertyEmpty] = []byte(" "), "true"
	}
	o.WithProperties(properties)
	for name := range properties {
		o.delayed = o.delayed || rocketmqclient.IsDelay(name)
	}
	if number, err := strconv.ParseUint(properties[propertyQueue], 10, 31); err == nil {
		o.placement = placement{byNumber, uint32(number)}
	} else if key := cmp.Or(m.Key, properties[propertyGoKey]); key != "" && !p.binder.settings.ignoreKeys {
		o.placement = placeByKey(key)
	}
	return o, nil
}

// requireTimers refuses brokers before 5.0, which would deliver a delayed message at once.
func (p *producer) requireTimers(ctx context.Context) error {
	if p.hasTimers.Load() {
		return nil
	}
	brokers, err := p.binder.client.Brokers(ctx)
	if err != nil {
		return err
	}
	for name, address := range brokers {
		version, err := p.binder.client.Version(ctx, address)
		if err != nil {
			return err
		}
		if version < remoting.Version5 {
			return fmt.Errorf("%w: delay needs RocketMQ 5, and broker %s is older", errors.ErrUnsupported, name)
		}
	}
	p.hasTimers.Store(len(brokers) > 0)
	return nil
}
