package binder

import (
	"context"
	"sync"
	"time"
)

// A BatchHandler processes several messages at once. It sets outcomes[i], which
// starts as nil, to what a [Handler] would return for batch[i].
type BatchHandler func(ctx context.Context, batch []*Delivery, outcomes []error)

// Gather returns a handler that collects deliveries, and calls handle once it
// has size of them or the first has waited for wait. Each delivery counts as a
// running handler until its batch is done, so the consumer's Concurrency should
// be size times the number of batches to run at once. The batches of an ordered
// consumer have at most one message of each key.
//
// Once flush is closed, nothing waits for more. Close it before the consumer, so
// that the last batch does not hold that up. It may be nil.
func Gather(size int, wait time.Duration, flush <-chan struct{}, handle BatchHandler) Handler {
	g := &gatherer{size: size, wait: wait, flush: flush, handle: handle}
	return g.add
}

type gatherer struct {
	size   int
	wait   time.Duration
	flush  <-chan struct{}
	handle BatchHandler

	mu   sync.Mutex
	open *batch // takes more deliveries
}

// A batch is run by the handler of its first delivery, while the others wait.
type batch struct {
	deliveries []*Delivery
	outcomes   []error
	full, done chan struct{}
}

func (g *gatherer) add(ctx context.Context, d *Delivery) error {
	b, place := g.join(d)
	if place == 0 {
		g.run(ctx, b)
	}
	<-b.done
	return b.outcomes[place]
}

func (g *gatherer) join(d *Delivery) (b *batch, place int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.open == nil {
		g.open = &batch{full: make(chan struct{}), done: make(chan struct{})}
	}
	b = g.open
	if b.deliveries = append(b.deliveries, d); len(b.deliveries) >= g.size {
		g.open = nil
		close(b.full)
	}
	return b, len(b.deliveries) - 1
}

func (g *gatherer) run(ctx context.Context, b *batch) {
	defer close(b.done)
	select {
	case <-b.full:
	case <-time.After(g.wait):
	case <-g.flush:
	case <-ctx.Done():
	}
	g.mu.Lock()
	if g.open == b {
		g.open = nil
	}
	g.mu.Unlock()

	b.outcomes = make([]error, len(b.deliveries))
	g.handle(ctx, b.deliveries, b.outcomes)
}
