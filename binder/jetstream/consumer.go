package jetstream

import (
	"context"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	js "github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
)

const (
	renewalsPerLease = 4
	minRenewalGap    = 10 * time.Millisecond
	// maxWaiting bounds the pushed messages that wait for a handler.
	maxWaiting = 1 << 16
	// A consumer pulls ahead as many messages as it has lately finished in aheadSpan,
	// up to maxAhead. So a fast one pays no round trip for each, and a slow one keeps
	// none from the rest of its group.
	aheadSpan = 20 * time.Millisecond
	maxAhead  = 256
)

// A consumer holds each message from its arrival to its verdict, and all that
// while tells the server that it is being worked on.
type consumer struct {
	binder      *Binder
	logger      *slog.Logger
	config      binder.ConsumerConfig
	handler     binder.Handler
	concurrency int
	durable     atomic.Pointer[durable]

	taking, handling context.Context
	freed            running.Signal // there is room to pull

	// mu also keeps a renewal from following a verdict, whose delay it would undo.
	mu       sync.Mutex
	held     map[string]js.Msg          // by id
	handlers *running.Pool[heldMessage] // nil once nothing more is taken
	pace     time.Duration              // a moving average of the handler's time
}

type heldMessage struct {
	js.Msg
	about *js.MsgMetadata
	id    string
}

// messageID includes the time, since a stream that is deleted and made again uses the same sequences.
func messageID(about *js.MsgMetadata) string {
	var scratch [64]byte
	numbers := append(strconv.AppendInt(scratch[:0], about.Timestamp.UnixNano(), 36), '-')
	return about.Stream + "-" + string(strconv.AppendUint(numbers, about.Sequence.Stream, 10))
}

func newConsumer(b *Binder, config binder.ConsumerConfig, first *durable, handler binder.Handler) *consumer {
	c := &consumer{
		binder: b, logger: b.logger.With("topic", config.Destination, "consumer", first.info.Name), config: config, handler: handler,
		concurrency: 1, freed: running.NewSignal(), held: make(map[string]js.Msg), pace: 2 * aheadSpan,
	}
	if b.settings.parallel {
		c.concurrency = running.Concurrency(config)
	}
	if wait := b.settings.consumer.AckWait; wait != 0 {
		c.config.Backoff = binder.Backoff{Initial: wait, Max: wait}
	}
	queue := c.concurrency + maxAhead
	if first.push != nil {
		queue = maxWaiting
	}
	c.handlers = running.NewPool(c.concurrency, queue, c.handle)
	c.durable.Store(first)
	return c
}

func (c *consumer) run(taking, handling context.Context) {
	c.taking, c.handling = taking, handling
	holding, stopRenewing := context.WithCancel(context.Background())
	var renewing sync.WaitGroup
	renewing.Go(func() { c.renew(holding) })

	c.feed()

	c.mu.Lock()
	handlers := c.handlers
	c.handlers = nil
	c.mu.Unlock()
	handlers.Close()
	stopRenewing()
	renewing.Wait()
	if c.binder.conn.IsConnected() {
		_ = c.binder.conn.FlushTimeout(requestTimeout) // A verdict that is lost means only another delivery.
	}
}

func (c *consumer) renew(holding context.Context) {
	for running.Sleep(holding, max(c.durable.Load().shortestLease()/renewalsPerLease, minRenewalGap)) {
		if !c.binder.conn.IsConnected() {
			continue
		}
		c.mu.Lock()
		for _, msg := range c.held {
			_ = msg.InProgress() // It fails only with the connection, which is reported.
		}
		c.mu.Unlock()
	}
}

// room returns how many messages to pull now. It needs mu.
func (c *consumer) room() int {
	ahead := 0
	// What is pulled ahead and handed back at Close counts against maxDeliver.
	if c.durable.Load().info.Config.MaxDeliver <= 0 && c.pace < aheadSpan {
		ahead = min(c.concurrency*int(min(aheadSpan/max(c.pace, 1), maxAhead)), maxAhead)
	}
	if room := c.concurrency + ahead - len(c.held); room > ahead/2 {
		return room
	}
	return 0
}

func (c *consumer) receive(msg js.Msg) {
	about, err := msg.Metadata()
	if err != nil {
		c.logger.Warn("ignored a message that is not from the stream", "error", err)
		return
	}
	id := messageID(about)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.held[id] != nil:
		// Its lease lapsed while the server was away. The running handler's verdict will do.
	case c.handlers == nil:
		_ = msg.Nak() // If this is lost, the lease runs out instead.
	case c.handlers.Add(heldMessage{msg, about, id}):
		c.held[id] = msg
	}
}

func (c *consumer) handle(msg heldMessage) {
	attempt, err := int(msg.about.NumDelivered), binder.ErrHandedBack
	start := time.Now()
	if c.taking.Err() == nil {
		d := binder.Delivery{Destination: msg.Subject(), ID: msg.id, Time: msg.about.Timestamp, Attempt: attempt}
		if len(msg.Data()) > 0 {
			d.Body = msg.Data()
		}
		readHeaders(&d.Message, msg.Headers(), msg.Subject())
		err = running.Deliver(c.handling, c.handler, &d)
	}
	took := time.Since(start)

	c.mu.Lock()
	delete(c.held, msg.id)
	c.pace += (took - c.pace) / 8
	hasRoom := c.room() > 0
	c.mu.Unlock() // A verdict may have to wait for the connection, which must not hold up the rest.

	// If a verdict is lost, the lease runs out and the message comes again.
	if err == nil {
		_ = msg.Ack()
	} else {
		_ = msg.NakWithDelay(running.RetryDelay(c.handling, c.config.Backoff, attempt, err))
	}
	if hasRoom {
		c.freed.Raise()
	}
}
