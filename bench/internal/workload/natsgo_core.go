package workload

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"

	"example.com/tribus/bench/internal/rawnats"
)

// connect opens a nats.go connection that lasts as long as ctx. Trouble on it
// fails the trial instead of being hidden by a reconnect.
func connect(ctx context.Context, t *Trial) (*nats.Conn, error) {
	conn, err := nats.Connect(t.NATS,
		nats.NoReconnect(),
		nats.Timeout(rawnats.Patience),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { t.failOn(err) }),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { t.failOn(err) }))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, conn.Close)
	return conn, nil
}

// connectPair subscribes handle on one connection, and returns another.
func connectPair(ctx context.Context, t *Trial, handle nats.MsgHandler) (*nats.Conn, error) {
	subscriber, err := connect(ctx, t)
	if err != nil {
		return nil, err
	}
	if _, err := subscriber.Subscribe(subject, handle); err != nil {
		return nil, err
	}
	if err := subscriber.Flush(); err != nil {
		return nil, err
	}
	return connect(ctx, t)
}

// checker follows deliveries that arrive one by one in a callback.
type checker struct {
	*progress
	trial  *Trial
	bodies *bodies
	seen   int
}

func (c *checker) check(body []byte) {
	const reportEvery = 256 // waking the waiter for every message would slow the client
	c.trial.failOn(c.bodies.check(body, c.seen))
	c.seen++
	if c.seen%reportEvery == 0 || c.seen == c.trial.Messages {
		c.report(c.seen)
	}
}

func natsgoCore(ctx context.Context, t *Trial) error {
	bodies := newBodies(smallBytes, t.Seed)
	subscriber := &checker{progress: newProgress(), trial: t, bodies: bodies}
	publisher, err := connectPair(ctx, t, func(m *nats.Msg) { subscriber.check(m.Data) })
	if err != nil {
		return err
	}
	var body []byte
	send := func(from, to int) error {
		for i := from; i < to; i++ {
			body = bodies.write(body, i)
			if err := publisher.Publish(subject, body); err != nil {
				return err
			}
		}
		return nil
	}
	return t.Measure(func() error { return publishPaced(ctx, t.Messages, smallBytes, send, subscriber.progress) })
}

func natsgoRequest(ctx context.Context, t *Trial) error {
	requester, err := connectPair(ctx, t, func(m *nats.Msg) { t.failOn(m.Respond(m.Data)) })
	if err != nil {
		return err
	}
	bodies := newBodies(smallBytes, t.Seed)
	var body []byte
	return t.measureEach(func(i int) error {
		body = bodies.write(body, i)
		reply, err := requester.Request(subject, body, rawnats.Patience)
		if err != nil {
			return fmt.Errorf("request %d: %w", i, err)
		}
		return bodies.check(reply.Data, i)
	})
}
