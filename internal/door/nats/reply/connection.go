package reply

import (
	"sync"
	"sync/atomic"

	"example.com/tribus/internal/router"
)

const (
	// maxRequestBytes is how much a connection's slow requests may hold before it has to wait for them.
	maxRequestBytes      = 4 << 20
	requestOverheadBytes = 1 << 10
)

type request struct {
	run   func(*router.Publisher)
	bytes int
}

// connection is one publisher's state. It holds no buffer or goroutine while idle.
type connection struct {
	// pending, and the fenced work ahead of it, belong to the publisher's goroutine.
	pending *Pending
	ahead   []*Pending
	// fence is held from when fenced work is submitted until its requests have run.
	fence sync.WaitGroup
	// unfinished counts batches that are not answered and requests that have not run.
	unfinished atomic.Int64

	mu sync.Mutex // guards the rest
	// queue holds the requests whose earlier commands are applied.
	queue   []request
	running bool
	// heldBytes counts requests from when they are submitted until they have run.
	heldBytes int
	room      sync.Cond
}

// submit is the publisher's Flush hook.
func submit(_ *router.Publisher, c *connection) {
	ahead, last := c.ahead, c.pending
	c.ahead, c.pending = nil, nil
	for _, p := range ahead {
		c.submit(p)
	}
	if last != nil {
		c.submit(last)
	}
}

func (c *connection) submit(p *Pending) {
	if p.empty() || !p.gatherer.begin() {
		p.recycle()
		return
	}
	c.fence.Wait()
	if p.fenced {
		c.fence.Add(1)
		p.Later(0, func(*router.Publisher) { c.fence.Done() })
	}
	c.reserve(p.requests)
	if alone := c.unfinished.Add(1) == 1; alone && p.Batch.Len() == 0 {
		p.finish()
	} else {
		p.Batch.Carry(len(p.arena))
		p.Batch.Submit(p.done)
	}
}

// reserve waits until there is room for more requests.
func (c *connection) reserve(requests []request) {
	if len(requests) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.room.L = &c.mu
	for c.heldBytes >= maxRequestBytes {
		c.room.Wait()
	}
	for _, r := range requests {
		c.heldBytes += r.bytes
	}
}

func (c *connection) enqueue(g *Gatherer, requests []request) {
	if len(requests) == 0 {
		return
	}
	c.unfinished.Add(int64(len(requests)))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue = append(c.queue, requests...)
	if !c.running {
		c.running = true
		g.work.Go(func() { c.runRequests(g.router.NewPublisher()) })
	}
}

func (c *connection) runRequests(out *router.Publisher) {
	for ran := 0; ; {
		requests := c.next(ran)
		if len(requests) == 0 {
			return
		}
		ran = 0
		for _, r := range requests {
			r.run(out)
			out.Flush()
			c.unfinished.Add(-1)
			ran += r.bytes
		}
	}
}

// next gives back the room of the requests that ran, and takes those that are waiting.
func (c *connection) next(ranBytes int) []request {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heldBytes -= ranBytes
	c.room.Signal()
	requests := c.queue
	c.queue, c.running = nil, len(requests) > 0
	return requests
}
