package mqtt

import (
	"context"
	"errors"
	"strconv"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
	"example.com/tribus/binder/metadata"
)

// retainedHeader is added to each delivery, as Dapr does.
const retainedHeader = "retained"

type consumer struct {
	binder  *Binder
	session *session
	inbox   *inbox
	config  binder.ConsumerConfig
	handler binder.Handler
}

// newConsumer is undone by leave.
func newConsumer(b *Binder, config binder.ConsumerConfig, handler binder.Handler) *consumer {
	s := b.enter(config.Group)
	return &consumer{binder: b, session: s, inbox: s.held.join(config.Destination), config: config, handler: handler}
}

func (c *consumer) leave(unsubscribe bool) {
	if last := c.session.held.leave(c.inbox); last && unsubscribe {
		c.session.unsubscribe(c.config.Destination)
	}
	c.binder.leave(c.session)
}

func (c *consumer) run(taking, handling context.Context) {
	concurrency := running.Concurrency(c.config)
	// A job is taken only for a free handler, so that another consumer can have it meanwhile.
	busy := make(chan struct{}, concurrency)
	handlers := running.NewPool(concurrency, concurrency, func(j job) {
		c.handle(handling, j)
		<-busy
	})
	for {
		busy <- struct{}{}
		j, ok := c.session.held.take(taking, c.inbox)
		if !ok {
			break
		}
		handlers.Add(j)
	}
	handlers.Close()
	c.leave(c.session.clean || metadata.NewReader(c.config.Metadata).Bool("unsubscribeOnClose", false))
}

func (c *consumer) handle(handling context.Context, j job) {
	d := binder.Delivery{Destination: j.topic, ID: j.id, Time: j.arrived, Attempt: j.failures + 1}
	d.Headers = []binder.Header{{Name: retainedHeader, Value: strconv.FormatBool(j.retained)}}
	if len(j.body) > 0 {
		d.Body = j.body
	}
	err, held := c.handler(handling, &d), c.session.held
	switch {
	case err == nil:
		held.finish(j.parcel)
	case errors.Is(err, binder.ErrHandedBack) || handling.Err() != nil:
		held.putBack(c.inbox, j)
	default:
		j.failures++
		go func() {
			running.Sleep(c.inbox.open, c.config.Backoff.DelayAfter(j.failures, err))
			held.putBack(c.inbox, j)
		}()
	}
}
