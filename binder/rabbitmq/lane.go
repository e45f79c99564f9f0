package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// A declaration is trusted for declarationLife, and a lane remembers maxDeclared.
	declarationLife = time.Minute
	maxDeclared     = 1024
	// frameReserve is room in a frame for all that is not a header.
	frameReserve = 2048
)

var errUnrouted = errors.New("no queue is bound to take the message")

// A lane is a channel whose publishes are confirmed.
type lane struct {
	*amqp.Channel
	conn *connection

	// declaring is held through a declaration, as a channel takes one request at a time.
	declaring sync.Mutex
	declared  map[target]time.Time

	mu      sync.Mutex
	tracked map[*flight]struct{}

	// The broker returns a message before it confirms it. So once watch has received
	// from caughtUp after a confirmation, it has seen any return of that message.
	caughtUp chan struct{}
	ended    chan struct{}
	endedBy  *amqp.Error // set before ended is closed; nil if this side closed
}

// A flight is a message that the broker has yet to confirm.
type flight struct {
	*amqp.DeferredConfirmation
	// id is set if the message must reach a queue.
	id       string
	returned bool // guarded by the lane's mu
}

// A target is an exchange, or else a queue.
type target struct{ exchange, queue string }

func (b *Binder) openLane(ctx context.Context) (*lane, error) {
	conn, err := b.publishing.Get(ctx)
	if err == nil {
		err = conn.checkUnblocked()
	}
	if err != nil {
		return nil, err
	}
	l := &lane{
		conn: conn, declared: make(map[target]time.Time), tracked: make(map[*flight]struct{}),
		caughtUp: make(chan struct{}), ended: make(chan struct{}),
	}
	err = conn.ask(func() (err error) {
		if l.Channel, err = conn.Channel(); err != nil {
			return err
		}
		return l.Confirm(false)
	})
	if err != nil {
		return nil, err
	}
	returns, closing := l.NotifyReturn(make(chan amqp.Return)), l.NotifyClose(make(chan *amqp.Error, 1))
	go l.watch(b.logger, returns, closing)
	return l, nil
}

// watch takes the messages that the broker returns, until the channel closes.
func (l *lane) watch(logger *slog.Logger, returns <-chan amqp.Return, closing <-chan *amqp.Error) {
	defer close(l.ended)
	var warned time.Time
	for {
		select {
		case <-l.caughtUp:
		case r, open := <-returns:
			if !open {
				l.endedBy = <-closing
				return
			}
			if !l.markReturned(r.MessageId) && time.Since(warned) > time.Hour {
				warned = time.Now()
				// The client drops a return that is kept waiting, as by a log that is stuck.
				go logger.Warn("RabbitMQ drops messages that no queue is bound to take", "topic", r.Exchange, "routingKey", r.RoutingKey)
			}
		}
	}
}

// markReturned errs on the safe side if two messages in flight share an id.
func (l *lane) markReturned(id string) (tracked bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for f := range l.tracked {
		if f.id == id {
			f.returned, tracked = true, true
		}
	}
	return tracked
}

func (l *lane) track(f *flight) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tracked[f] = struct{}{}
}

func (l *lane) untrack(f *flight) (returned bool) {
	if f.id == "" {
		return false
	}
	select {
	case l.caughtUp <- struct{}{}:
	case <-l.ended:
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.tracked, f)
	return f.returned
}

// ensure calls declare unless it has done so for t of late.
func (l *lane) ensure(t target, declare func() error) error {
	if err := l.conn.checkUnblocked(); err != nil {
		return err
	}
	l.declaring.Lock()
	defer l.declaring.Unlock()
	if time.Since(l.declared[t]) < declarationLife {
		return nil
	}
	if err := l.conn.ask(declare); err != nil {
		return err
	}
	if len(l.declared) >= maxDeclared {
		clear(l.declared)
	}
	l.declared[t] = time.Now()
	return nil
}

// send does not wait for the broker, and keeps no part of p. With mustRoute, await
// fails with errUnrouted if no queue takes the message.
func (l *lane) send(exchange, key string, p *amqp.Publishing, mustRoute bool) (_ *flight, err error) {
	// The broker would close the whole connection over this.
	if size, room := fieldSize(p.Headers), l.conn.Config.FrameSize-frameReserve; size > room {
		return nil, fmt.Errorf("the headers take %d bytes, and RabbitMQ has room for %d", size, room)
	}
	f := new(flight)
	if mustRoute {
		f.id = p.MessageId
		l.track(f)
	}
	if f.DeferredConfirmation, err = l.PublishWithDeferredConfirm(exchange, key, true, false, *p); err != nil {
		l.untrack(f)
		return nil, l.explain(err)
	}
	return f, nil
}

func (l *lane) await(ctx context.Context, f *flight) error {
	err := l.awaitConfirmation(ctx, f.DeferredConfirmation)
	if l.untrack(f) {
		return errUnrouted
	}
	return err
}

func (l *lane) awaitConfirmation(ctx context.Context, confirmation *amqp.DeferredConfirmation) error {
	if !confirmation.Acked() {
		select {
		case <-confirmation.Done():
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(answerTimeout):
			return errors.Join(errors.New("RabbitMQ did not confirm the message in time"), l.conn.checkUnblocked())
		}
	}
	if confirmation.Acked() {
		return nil
	}
	return l.explain(errors.New("RabbitMQ refused the message, as a queue is full or has failed"))
}

// explain prefers the reason for which the channel closed, if it did.
func (l *lane) explain(err error) error {
	if !l.IsClosed() {
		return err
	}
	if <-l.ended; l.endedBy == nil {
		return amqp.ErrClosed
	}
	return l.endedBy
}
