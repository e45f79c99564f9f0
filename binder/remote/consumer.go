package remote

import (
	"cmp"
	"context"
	"errors"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
)

// A consumer has one subscription after another, each on one connection.
type consumer struct {
	binder           *Binder
	request          kind // kindSubscribe or kindAnswer
	config           binder.ConsumerConfig
	handler          binder.Handler
	taking, handling context.Context
}

func (c *consumer) run(sub *subscription) {
	for ; sub != nil; sub = c.resubscribe() {
		select {
		case <-sub.ctx.Done():
		case <-c.taking.Done():
			sub.unsubscribe()
			<-sub.ctx.Done()
		}
		sub.close()
	}
}

// resubscribe returns nil if the consumer is closed first.
func (c *consumer) resubscribe() *subscription {
	logged := false
	for failures := 1; running.Sleep(c.taking, retryBackoff.Delay(failures)); failures++ {
		sub, err := c.subscribe(c.taking)
		if err == nil {
			return sub
		}
		if _, refused := errors.AsType[*refusal](err); refused && !logged {
			logged = true
			c.binder.logger.Warn("cannot subscribe again; trying until it works", "topic", c.config.Destination, "error", err)
		}
	}
	return nil
}

func (c *consumer) subscribe(ctx context.Context) (*subscription, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.taking, cancel)()
	s, err := c.binder.session(ctx)
	if err != nil {
		return nil, err
	}
	id, reply := s.results.expect()
	sub := newSubscription(c, s, id)
	refusals, err := s.call(ctx, c.request, id, reply, func(dst []byte) []byte { return appendSubscription(dst, c.config) })
	if err = cmp.Or(err, refusals.First()); err != nil {
		sub.unsubscribe() // The server may be binding it still.
		sub.close()
		return nil, err
	}
	return sub, nil
}

type subscription struct {
	consumer *consumer
	session  *session
	id       uint64
	handlers *running.Pool[*job]

	// ctx is the handlers'. It ends when the server has settled every verdict, the
	// link ends, or the consumer's Close runs out of time.
	ctx      context.Context
	end      context.CancelFunc
	stopLink func() bool
}

type job struct {
	id       uint64
	delivery binder.Delivery
}

func newSubscription(c *consumer, s *session, id uint64) *subscription {
	sub := &subscription{consumer: c, session: s, id: id}
	sub.ctx, sub.end = context.WithCancel(c.handling)
	sub.stopLink = context.AfterFunc(s.link.alive, sub.end)
	concurrency := running.Concurrency(c.config)
	sub.handlers = running.NewPool(concurrency, concurrency, sub.handle)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.subscriptions[id] = sub
	return sub
}

func (sub *subscription) unsubscribe() { sub.session.link.send(kindUnsubscribe, sub.id, nil) }

// close waits for the handlers. The session hands back whatever comes later.
func (sub *subscription) close() {
	sub.session.mu.Lock()
	delete(sub.session.subscriptions, sub.id)
	sub.session.mu.Unlock()
	sub.stopLink()
	sub.end()
	sub.handlers.Close()
}

func (sub *subscription) handle(j *job) {
	c, attempt, err := sub.consumer, j.delivery.Attempt, binder.ErrHandedBack
	if c.taking.Err() == nil && sub.ctx.Err() == nil {
		err = c.handler(sub.ctx, &j.delivery)
	}
	var v verdict
	if errors.Is(err, binder.ErrHandedBack) {
		v.outcome = handedBack
	} else if err != nil {
		v = verdict{failed, running.RetryDelay(sub.ctx, c.config.Backoff, attempt, err)}
	}
	sub.session.link.send(kindVerdict, j.id, v.append)
}
