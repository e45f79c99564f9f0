package dapr

import (
	"context"
	"time"
)

// A phase is a context and the means to end it.
type phase struct {
	context.Context
	end context.CancelFunc
}

func newPhase(parent context.Context) phase {
	ctx, end := context.WithCancel(parent)
	return phase{ctx, end}
}

// turns bounds how many do something at once. Nil is no bound.
type turns chan struct{}

func newTurns(limit int) turns {
	if limit == 0 {
		return nil
	}
	return make(turns, limit)
}

// acquire reports false if ctx ends while it waits.
func (t turns) acquire(ctx context.Context) bool {
	if t == nil {
		return true
	}
	select {
	case t <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (t turns) release() {
	if t != nil {
		<-t
	}
}

// sleep waits for d, and reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
