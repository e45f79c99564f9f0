// Package reply turns what a NATS connection sends in one read into one broker batch, and answers
// it with one write. JetStream and NATS Streaming share one [Gatherer], so that a connection's
// commands keep their order across both.
//
// Invariants:
//  1. A connection's commands are submitted, and their answers sent, in the order it sent them.
//  2. An answer is sent only once every earlier command of that connection is synced and applied.
//  3. A connection's slow requests run one at a time, in order, each after the commands before it.
//     Commands that follow a slow request do not wait for it, unless there is a [Pending.Fence].
//  4. Gathering and answering a command allocates nothing and takes no lock.
package reply

import (
	"context"
	"sync"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/router"
)

// Gatherer gives each publisher its [Pending] work. Its methods are safe for concurrent use.
type Gatherer struct {
	router      *router.Router
	connections *router.Local[connection]
	pendings    sync.Pool
	posts       postQueue

	mu       sync.Mutex // guards draining, and orders it with additions to work
	draining bool
	work     sync.WaitGroup
}

// New returns a Gatherer that submits to b and answers through r.
func New(b *broker.Broker, r *router.Router) *Gatherer {
	g := &Gatherer{router: r, connections: router.NewLocal(submit)}
	g.pendings.New = func() any {
		p := &Pending{Batch: b.NewBatch(), gatherer: g, out: r.NewPublisher()}
		p.done = p.finish
		return p
	}
	return g
}

// Of returns the work that p will submit at its next Flush. It is for p's goroutine, until then.
func (g *Gatherer) Of(p *router.Publisher) *Pending {
	c := g.connections.Of(p)
	if c.pending == nil {
		c.pending = g.pendings.Get().(*Pending)
		c.pending.from = c
	}
	return c.pending
}

// Drain waits until all that was submitted is answered and every slow request has run, or until ctx
// ends. Whatever is gathered from now on is dropped unanswered, as if the server had already gone.
// It may be called again.
func (g *Gatherer) Drain(ctx context.Context) error {
	g.mu.Lock()
	g.draining = true
	g.mu.Unlock()

	drained := make(chan struct{})
	go func() {
		g.work.Wait()
		close(drained)
	}()
	select {
	case <-drained:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// begin counts work for Drain to wait for, unless it is too late.
func (g *Gatherer) begin() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.draining {
		g.work.Add(1)
	}
	return !g.draining
}
