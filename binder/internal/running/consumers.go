// Package running starts and stops the goroutines of a binder, so that every
// binder closes in the same way.
package running

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/binder"
)

// Consumers is a binder's open consumers, and whether the binder is closed. The
// zero value is ready to use.
type Consumers struct {
	closed atomic.Bool // set under mu

	mu   sync.Mutex
	open map[*consumer]struct{}
}

type consumer struct {
	stopTaking, cancelHandlers context.CancelFunc
	done                       chan struct{}
}

// Usable returns why a call on the binder must fail, or nil.
func (s *Consumers) Usable(ctx context.Context) error {
	if s.closed.Load() {
		return binder.ErrClosed
	}
	return ctx.Err()
}

// Start runs a consumer. Once taking ends, run must take no more messages, wait
// for its handlers, settle their messages and return. Handlers are given
// handling, which never ends before taking.
func (s *Consumers) Start(run func(taking, handling context.Context)) (binder.Consumer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed.Load() {
		return nil, binder.ErrClosed
	}
	taking, stopTaking := context.WithCancel(context.Background())
	handling, cancelHandlers := context.WithCancel(context.Background())
	c := &consumer{stopTaking, cancelHandlers, make(chan struct{})}
	if s.open == nil {
		s.open = make(map[*consumer]struct{})
	}
	s.open[c] = struct{}{}
	go func() {
		defer close(c.done)
		defer cancelHandlers()
		run(taking, handling)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.open, c)
	}()
	return c, nil
}

// Close implements [binder.Consumer].
func (c *consumer) Close(ctx context.Context) error { return closeTogether(ctx, c) }

func closeTogether(ctx context.Context, consumers ...*consumer) (err error) {
	for _, c := range consumers {
		c.stopTaking()
	}
	for _, c := range consumers {
		select {
		case <-c.done:
		case <-ctx.Done():
			err = ctx.Err()
			c.cancelHandlers()
		}
	}
	for _, c := range consumers {
		<-c.done
	}
	return err
}

// Close closes every consumer, and only then the binder, since handlers may
// publish while they finish.
func (s *Consumers) Close(ctx context.Context) (err error) {
	// A second round catches consumers that were bound during the first.
	for open := s.closeIfIdle(); len(open) > 0; open = s.closeIfIdle() {
		err = cmp.Or(err, closeTogether(ctx, open...))
	}
	return err
}

func (s *Consumers) closeIfIdle() []*consumer {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.open) == 0 {
		s.closed.Store(true)
	}
	return slices.Collect(maps.Keys(s.open))
}

// Concurrency returns how many handlers a consumer may run, which is bounded
// whatever it asks for.
func Concurrency(config binder.ConsumerConfig) int { return min(max(config.Concurrency, 1), 1<<14) }

// RetryDelay returns how long a message waits after its handler returned err. It
// is zero if the handler was cut short, which is not the message's fault.
func RetryDelay(handling context.Context, backoff binder.Backoff, attempt int, err error) time.Duration {
	if handling.Err() != nil {
		return 0
	}
	return backoff.DelayAfter(attempt, err)
}

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
