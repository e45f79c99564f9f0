package nats

import (
	"context"
	"sync"
	"time"
)

// countdown is a WaitGroup whose wait can be given up without leaving a
// goroutine behind.
type countdown struct {
	mu    sync.Mutex
	count int
	zero  chan struct{} // closed when count returns to 0
}

func (c *countdown) add() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.count++; c.count == 1 {
		c.zero = make(chan struct{})
	}
}

func (c *countdown) done() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.count--; c.count == 0 {
		close(c.zero)
	}
}

// wait returns nil when the count is 0 or timeout fires, or else ctx's error.
func (c *countdown) wait(ctx context.Context, timeout <-chan time.Time) error {
	c.mu.Lock()
	count, zero := c.count, c.zero
	c.mu.Unlock()
	if count == 0 {
		return nil
	}
	select {
	case <-zero:
	case <-timeout:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}
