package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
)

const (
	// consumerTag need only be unique in its channel.
	consumerTag = "tribus"
	// readAhead is how many messages may wait for a handler, unless prefetchCount is set.
	readAhead = 64
	// maxHandBacks is well below the 20 after which a quorum queue drops a message.
	maxHandBacks = 5
	// maxHold is well below the 30 minutes after which the broker closes the channel.
	maxHold = 5 * time.Minute
)

type consumer struct {
	binder      *Binder
	logger      *slog.Logger
	config      binder.ConsumerConfig
	queue       *queue
	handler     binder.Handler
	concurrency int
	prefetch    int
	warnings    running.Warnings
}

func newConsumer(b *Binder, config binder.ConsumerConfig, q *queue, handler binder.Handler) *consumer {
	c := &consumer{binder: b, logger: b.logger.With("queue", q.name), config: config, queue: q, handler: handler, concurrency: 1}
	c.warnings.Logger = c.logger
	if !b.settings.single {
		c.concurrency = running.Concurrency(config)
	}
	c.prefetch = cmp.Or(b.settings.prefetch, c.concurrency+readAhead)
	return c
}

// A subscription is a channel of a consumer's own. The broker takes back all that is
// unacknowledged when it closes, however that comes about.
type subscription struct {
	*consumer
	conn       *connection
	channel    *amqp.Channel
	deliveries <-chan amqp.Delivery
	closing    <-chan *amqp.Error
	// kept is set if the queue would go with its last consumer, though nobody here asked for that.
	kept bool

	taking, handling context.Context
	holds            sync.WaitGroup
}

func (c *consumer) subscribe(ctx context.Context) (*subscription, error) {
	conn, err := c.binder.consuming.Get(ctx)
	if err != nil {
		return nil, err
	}
	s := &subscription{consumer: c, conn: conn}
	return s, conn.ask(func() error {
		autoDelete, err := c.binder.settings.declareQueue(conn, c.queue)
		if err != nil {
			return err
		}
		s.kept = autoDelete && !c.queue.autoDelete
		if s.channel, err = conn.Channel(); err != nil {
			return err
		}
		s.closing = s.channel.NotifyClose(make(chan *amqp.Error, 1))
		if err = s.channel.Qos(c.prefetch, 0, false); err == nil {
			s.deliveries, err = s.channel.Consume(c.queue.name, consumerTag, false, false, false, false, nil)
		}
		if err != nil {
			s.close()
		}
		return err
	})
}

// close returns once the broker has read every verdict, or cannot be reached.
func (s *subscription) close() { _ = s.conn.ask(s.channel.Close) }

func (c *consumer) run(taking, handling context.Context, first *subscription) {
	for s := first; s != nil; s = c.resubscribe(taking) {
		if err := s.serve(taking, handling); taking.Err() == nil {
			c.logger.Warn("cannot read messages; trying until it works", "error", err)
		}
	}
}

// resubscribe returns nil if the consumer is closed first.
func (c *consumer) resubscribe(taking context.Context) *subscription {
	const soonest = 100 * time.Millisecond
	backoff := binder.Backoff{Initial: soonest, Max: max(c.binder.settings.reconnectWait, soonest)}
	for failures := 1; running.Sleep(taking, backoff.Delay(failures)); failures++ {
		s, err := c.subscribe(taking)
		if err == nil {
			c.logger.Info("reading messages again")
			return s
		}
		if failures%20 == 1 && taking.Err() == nil {
			c.logger.Warn("still cannot read messages", "error", err)
		}
	}
	return nil
}

// serve handles messages until taking ends or the broker sends no more. Its error
// explains the second case.
func (s *subscription) serve(taking, handling context.Context) error {
	var stopTaking, abandon context.CancelFunc
	s.taking, stopTaking = context.WithCancel(taking)
	s.handling, abandon = context.WithCancel(handling)
	why := errors.New("the queue was deleted, or its node has failed")
	var watching, cancelling sync.WaitGroup
	watching.Go(func() {
		if err := <-s.closing; err != nil {
			why = err
		}
		// No verdict can reach the broker now, and it has given the messages to others.
		stopTaking()
		abandon()
	})
	if s.kept {
		s.binder.keepers.relieve(s.queue.name)
	}
	cancelling.Go(func() {
		if <-s.taking.Done(); s.kept {
			s.binder.keepers.replace(s.conn, s.queue.name)
		}
		_ = s.conn.ask(func() error { return s.channel.Cancel(consumerTag, false) }) // If it fails, the channel is closed.
	})

	handlers := running.NewPool(s.concurrency, s.prefetch, s.handle)
	for delivery := range s.deliveries {
		if !handlers.Add(&delivery) {
			_ = delivery.Reject(true) // The broker has overstepped the prefetch count.
		}
	}
	stopTaking()
	handlers.Close()
	s.holds.Wait()
	cancelling.Wait() // A channel takes one request at a time.
	s.close()
	watching.Wait()
	return why
}

// handle ignores a verdict that cannot be sent, as the message then comes again.
func (s *subscription) handle(from *amqp.Delivery) {
	settings := s.binder.settings
	d, err := settings.decode(from, s.config.Destination), binder.ErrHandedBack
	if s.taking.Err() == nil {
		lent := d
		err = s.handler(s.handling, &lent)
	}
	_, choseDelay := errors.AsType[*binder.RetryError](err)
	switch {
	case err == nil:
		_ = from.Ack(false)
	case errors.Is(err, binder.ErrHandedBack) || s.handling.Err() != nil:
		s.handBack(from, &d)
	case settings.deadLetters && !settings.requeue && !choseDelay:
		_ = from.Reject(false)
	default:
		s.retry(from, &d, s.config.Backoff.DelayAfter(d.Attempt, err))
	}
}

// handBack leaves a message its place in the queue, unless that could lose it. A copy
// starts the broker's count again.
func (s *subscription) handBack(from *amqp.Delivery, d *binder.Delivery) {
	if count(from.Headers[deliveriesHeader]) >= maxHandBacks && s.sendRound(s.handling, from, d, d.Attempt-1, 0) == nil {
		_ = from.Ack(false)
	} else {
		_ = from.Reject(true)
	}
}

func (s *subscription) retry(from *amqp.Delivery, d *binder.Delivery, delay time.Duration) {
	err := s.sendRound(s.handling, from, d, d.Attempt, delay)
	if err == nil {
		_ = from.Ack(false)
		return
	}
	s.warnings.Warn("cannot put a failed message in a retry queue, so it waits here and its attempt is not counted", err)
	s.holds.Go(func() {
		running.Sleep(s.taking, min(delay, maxHold))
		_ = from.Reject(true)
	})
}
