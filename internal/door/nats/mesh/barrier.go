package mesh

import (
	"context"
	"sync/atomic"

	"example.com/tribus/internal/router"
)

// Sync sends a barrier, and waits until the other node has passed it.
func (c *carrier) Sync(ctx context.Context) error {
	passed := make(chan struct{})
	c.mu.Lock()
	c.lastBarrier++
	number := c.lastBarrier
	c.barriers[number] = passed
	c.mu.Unlock()
	defer c.pass(number)

	c.Send(numbersFrame(barrierFrame, number))
	select {
	case <-passed:
		return nil
	case <-c.ended:
		return router.ErrNoLink
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *carrier) pass(number uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if passed := c.barriers[number]; passed != nil {
		close(passed)
		delete(c.barriers, number)
	}
}

// answerBarrier tells the other node once every lane has served what it has now.
func (l *link) answerBarrier(number uint64) {
	var waiting atomic.Int64
	arrive := func() {
		if waiting.Add(-1) == 0 {
			l.carrier.Send(numbersFrame(passedFrame, number))
		}
	}
	busy := l.neighbour.busy
	waiting.Store(int64(len(busy)) + 1)
	for ln := range busy {
		if !ln.notifyServed(arrive) {
			delete(busy, ln)
			arrive()
		}
	}
	arrive()
}

// notifyServed has fn called once all that is queued has been served and flushed.
// If that is so already, it only reports false.
func (ln *lane) notifyServed(fn func()) (busy bool) {
	ln.mu.Lock()
	defer ln.mu.Unlock()
	if ln.running {
		ln.served = append(ln.served, fn)
	}
	return ln.running
}
