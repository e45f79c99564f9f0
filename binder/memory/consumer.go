package memory

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
)

const (
	maxQueued      = 1024
	maxQueuedBytes = 32 << 20
	// handBackPause keeps a consumer from spinning on a message that no other can take.
	handBackPause = 50 * time.Millisecond
)

type consumer struct {
	pattern string
	handler binder.Handler
	logger  *slog.Logger

	queue chan *binder.Delivery
	room  *semaphore.Weighted // taken for each message in queue
	open  context.Context     // ends when nothing more will leave queue
	shut  context.CancelFunc
}

func newConsumer(pattern string, handler binder.Handler, logger *slog.Logger) *consumer {
	c := &consumer{
		pattern: pattern, handler: handler, logger: logger,
		queue: make(chan *binder.Delivery, maxQueued), room: semaphore.NewWeighted(maxQueuedBytes),
	}
	c.open, c.shut = context.WithCancel(context.Background())
	return c
}

func (c *consumer) matches(destination string) bool {
	prefix, isWildcard := strings.CutSuffix(c.pattern, "*")
	return destination == c.pattern || isWildcard && len(destination) > len(prefix) && strings.HasPrefix(destination, prefix)
}

// weight makes one semaphore bound both the count and the bytes.
func weight(d *binder.Delivery) int64 {
	size := len(d.Key) + len(d.ContentType) + len(d.Body)
	for _, h := range d.Headers {
		size += len(h.Name) + len(h.Value)
	}
	return int64(min(max(size, maxQueuedBytes/maxQueued), maxQueuedBytes))
}

// enqueue queues a copy of d.
func (c *consumer) enqueue(ctx context.Context, d *binder.Delivery) error {
	if !c.room.TryAcquire(weight(d)) {
		waiting, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(c.open, cancel)()
		if c.room.Acquire(waiting, weight(d)) != nil {
			return ctx.Err() // Nil if it was the consumer that went.
		}
	}
	own := *d
	own.Headers, own.Body = slices.Clone(d.Headers), slices.Clone(d.Body)
	c.queue <- &own
	return nil
}

func (c *consumer) run(taking, handling context.Context) {
	// At once, since a handler that is finishing may be waiting to publish here.
	defer context.AfterFunc(taking, c.shut)()
	defer c.shut()
	for taking.Err() == nil {
		select {
		case d := <-c.queue:
			c.room.Release(weight(d))
			c.deliver(taking, handling, d)
		case <-taking.Done():
		}
	}
}

func (c *consumer) deliver(taking, handling context.Context, d *binder.Delivery) {
	for {
		attempt := *d
		err := c.handler(handling, &attempt)
		if err == nil {
			return
		}
		delay, again := handBackPause, errors.Is(err, binder.ErrHandedBack)
		if retry, ok := errors.AsType[*binder.RetryError](err); ok && !again {
			delay, again = retry.After, true
			d.Attempt++
		}
		if !again || !running.Sleep(taking, delay) {
			c.logger.Warn("a message failed, and the in-memory broker does not keep it", "topic", d.Destination, "id", d.ID, "error", err)
			return
		}
	}
}
