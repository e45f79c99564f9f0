package sidecar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"example.com/tribus/internal/config"
)

// A Standalone is a Sidecar with ports of its own, and no broker in its process.
type Standalone struct {
	*Sidecar
	Listeners []Listener

	grace   time.Duration
	broker  *remoteBroker
	serving sync.WaitGroup
	failure context.Context // its cause is the first failure of a listener
	fail    context.CancelCauseFunc
}

// Start serves the Dapr API as c says. It sets opts.Broker itself. Stop must
// follow.
func Start(ctx context.Context, c *config.Sidecar, opts Options) (*Standalone, error) {
	if err := c.Settle(); err != nil {
		return nil, err
	}
	s := &Standalone{broker: &remoteBroker{address: c.Broker, dataDir: c.DataDir, logger: opts.Logger}}
	if s.grace = time.Duration(c.GraceSeconds) * time.Second; s.grace < 0 { // daprd's way to ask for the default
		s.grace = time.Duration(config.DefaultSidecar().GraceSeconds) * time.Second
	}
	opts.Broker = s.broker

	// The ports come first, so that a taken one starts no broker.
	var err error
	if s.Listeners, err = listen(c); err == nil {
		s.Sidecar, err = Open(ctx, c.App, opts)
	}
	if err != nil {
		for _, ln := range s.Listeners {
			ln.Close()
		}
		return nil, errors.Join(err, s.broker.close(ctx))
	}

	s.failure, s.fail = context.WithCancelCause(context.Background())
	for _, ln := range s.Listeners {
		s.serving.Go(func() {
			if err := ln.serve(s.Door, ln.Listener); err != nil {
				s.fail(fmt.Errorf("the %s listener failed: %w", ln.Title, err))
			}
		})
	}
	return s, nil
}

// Failed is closed if a listener fails for good. Stop then returns the cause.
func (s *Standalone) Failed() <-chan struct{} { return s.failure.Done() }

// Stop lets handlers finish until the grace period or ctx ends. Cutting one short
// loses no message, so that is logged and is no error.
func (s *Standalone) Stop(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.grace)
	defer cancel()
	if err := cmp.Or(s.Shutdown(ctx), s.broker.close(ctx)); err != nil {
		s.logger.Warn("stopped without waiting for all handlers; their messages will come again", "error", err)
	}
	s.serving.Wait()
	return context.Cause(s.failure)
}

// StopDelivering ends the app's subscriptions, and lets its handlers finish as
// Stop does. The API stays open.
func (s *Standalone) StopDelivering(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, s.grace)
	defer cancel()
	s.Door.StopDelivering(ctx)
}
