package embedded

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
	"example.com/tribus/internal/broker"
)

const (
	// leaseLength is also how long a message that was being handled at a crash
	// waits to be delivered again.
	leaseLength = 10 * time.Second
	// Each tick looks for a destination that has moved, and each third renews the
	// lease of a handler that is still running.
	tickInterval    = time.Second
	ticksPerRenewal = 3
	// settleDelay gathers verdicts, so that they add few syncs to the publishers'.
	settleDelay = 10 * time.Millisecond
)

// A consumer is one loop that takes messages, gives them to slots and reports
// their outcomes. Being one goroutine, it journals what it says of a message in
// order: a renewal never follows a verdict. It never waits for a verdict's sync.
type consumer struct {
	binder      *Binder
	logger      *slog.Logger
	handler     binder.Handler
	backoff     binder.Backoff
	concurrency int

	taking, handling context.Context

	wake     chan struct{} // a source is ready
	finished chan *slot
	slots    sync.WaitGroup

	// The loop owns the rest.
	sources *sources
	lost    bool          // the last refresh failed
	idle    []*slot       // most recently used last
	loaded  []*slot       // filled by the current Take
	running map[lease]int // to its age in ticks
	// answered is the messages whose verdicts are in batch, not yet submitted.
	answered map[lease]struct{}
	batch    *broker.Batch
	settleAt *time.Timer
	urgent   bool // a delivery waits for one of those verdicts
}

func newConsumer(b *Binder, config binder.ConsumerConfig, from *sources, handler binder.Handler) *consumer {
	c := &consumer{
		binder:      b,
		logger:      b.logger.With("topic", config.Destination, "group", config.Group),
		handler:     handler,
		backoff:     config.Backoff,
		concurrency: running.Concurrency(config),
		wake:        make(chan struct{}, 1),
		sources:     from,
		running:     make(map[lease]int),
		answered:    make(map[lease]struct{}),
		batch:       b.broker.NewBatch(),
		settleAt:    time.NewTimer(settleDelay),
	}
	c.finished = make(chan *slot, c.concurrency)
	return c
}

func (c *consumer) run(taking, handling context.Context) {
	c.taking, c.handling = taking, handling
	defer c.release()
	defer c.sources.watch()()
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()

	for stop := c.taking.Done(); stop != nil || len(c.running) > 0; {
		if c.taking.Err() == nil {
			c.take()
		}
		select {
		case s := <-c.finished:
			c.answer(s)
			for len(c.finished) > 0 {
				c.answer(<-c.finished)
			}
			if c.urgent {
				c.settle()
			}
		case <-c.wake:
		case <-c.settleAt.C:
			c.settle()
		case <-ticker.C:
			c.tick()
		case <-stop:
			stop = nil
		}
	}
}

// release leaves every verdict synced, and nothing running.
func (c *consumer) release() {
	c.settleAt.Stop()
	c.settle()
	c.binder.broker.Sync()
	for _, src := range c.sources.all {
		src.stopWaiting()
	}
	for _, s := range c.idle {
		close(s.start)
	}
	c.slots.Wait()
}

// take fills the free slots from the sources that are ready.
func (c *consumer) take() {
	all := c.sources.all
	for i, src := range all {
		room := c.concurrency - len(c.running)
		if room == 0 {
			// The sources that missed out go first next time.
			c.sources.all = rotate(all, i)
			return
		}
		if src.ready.Load() {
			c.takeFrom(src, room)
		}
	}
	if slices.ContainsFunc(all, func(src *source) bool { return src.group.Deleted() }) {
		c.refresh()
	}
}

func rotate[T any](s []T, first int) []T {
	if first == 0 {
		return s
	}
	return slices.Concat(s[first:], s[:first])
}

func (c *consumer) takeFrom(src *source, room int) {
	_, err := src.group.Take(room, func(d *broker.Delivery) bool {
		// A lease can lapse under a live handler if the disk stalls or the clock
		// jumps. Taking it again has renewed it, and that is all there is to do.
		l := lease{src.group, d.Seq}
		_, isRunning := c.running[l]
		if _, isAnswered := c.answered[l]; !isRunning && !isAnswered {
			s := c.freeSlot()
			s.load(l, d)
			c.running[l] = 0
			c.loaded = append(c.loaded, s)
		}
		return true
	})
	// Only now, so that no verdict can reach the journal before its lease.
	for _, s := range c.loaded {
		s.start <- struct{}{}
	}
	started := len(c.loaded)
	c.loaded = c.loaded[:0]

	if err != nil && !src.failed && !src.group.Deleted() {
		c.logger.Error("cannot read messages; trying until it works", "error", err)
	}
	if src.failed = err != nil; started == room {
		return
	}
	src.ready.Store(false)
	if !src.failed {
		src.stopWaiting = src.group.Notify(func() {
			src.ready.Store(true)
			c.signal()
		})
	}
}

func (c *consumer) signal() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *consumer) freeSlot() *slot {
	if last := len(c.idle) - 1; last >= 0 {
		s := c.idle[last]
		c.idle = c.idle[:last]
		return s
	}
	s := &slot{start: make(chan struct{}, 1)}
	c.slots.Go(func() { s.work(c) })
	return s
}

// answer records a handler's verdict, and frees its slot.
func (c *consumer) answer(s *slot) {
	l := s.lease
	switch {
	case s.err == nil:
		c.batch.Ack(l.group, l.seq)
	case errors.Is(s.err, binder.ErrHandedBack):
		c.batch.HandBack(l.group, l.seq)
		c.urgent = true
	default:
		delay := running.RetryDelay(c.handling, c.backoff, s.attempt, s.err)
		c.batch.Nak(l.group, l.seq, delay)
		c.urgent = c.urgent || delay < settleDelay
	}
	c.urgent = c.urgent || isOrdered(l.group)
	if len(c.answered) == 0 {
		c.settleAt.Reset(settleDelay)
	}
	delete(c.running, s.lease)
	c.answered[s.lease] = struct{}{}
	c.idle = append(c.idle, s)
}

// settle submits the batch. Its results need no reading: if a verdict is lost,
// the message is delivered again.
func (c *consumer) settle() {
	if c.batch.Len() > 0 {
		c.batch.Submit(nil)
		c.batch = c.binder.broker.NewBatch()
		clear(c.answered)
		c.urgent = false
	}
}

func (c *consumer) tick() {
	for l, age := range c.running {
		if c.running[l] = age + 1; (age+1)%ticksPerRenewal == 0 {
			c.batch.Extend(l.group, l.seq)
		}
	}
	c.settle()
	if c.taking.Err() != nil {
		return
	}
	c.refresh()
	for _, src := range c.sources.all {
		if src.failed {
			src.ready.Store(true)
		}
	}
}

func (c *consumer) refresh() {
	err := c.sources.refresh()
	if err != nil && !c.lost {
		c.logger.Error("cannot rejoin the topic; trying until it works", "error", err)
	}
	c.lost = err != nil
	c.signal()
}
