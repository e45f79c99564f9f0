// Package redial keeps a connection that is made again when it is next needed, for
// clients whose own reconnection would resend or forget things unseen.
package redial

import (
	"context"
	"sync/atomic"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
)

const (
	// patience is how long Get goes on trying.
	patience = 3 * time.Second
	// pause follows a failed attempt, however many callers wait.
	pause       = 250 * time.Millisecond
	dialTimeout = 10 * time.Second
)

// A Conn is of no further use once it is closed, from either end.
type Conn interface{ IsClosed() bool }

// A Slot holds at most one connection. It is safe for concurrent use.
type Slot[C Conn] struct {
	dial    func(context.Context) (C, error)
	current atomic.Pointer[C]

	// turn is held while dialling, and guards the rest.
	turn     chan struct{}
	closed   bool
	failure  error
	failedAt time.Time
}

// New returns an empty slot. The context of dial covers connecting alone.
func New[C Conn](dial func(context.Context) (C, error)) *Slot[C] {
	return &Slot[C]{dial: dial, turn: make(chan struct{}, 1)}
}

// Get returns a connection that was open a moment ago. It gives a broker that is
// away a few seconds to come back.
func (s *Slot[C]) Get(ctx context.Context) (C, error) { return s.get(ctx, patience) }

// TryOnce is Get for start-up, when a failure is more likely a mistake.
func (s *Slot[C]) TryOnce(ctx context.Context) (C, error) { return s.get(ctx, 0) }

func (s *Slot[C]) open() (conn C, ok bool) {
	if current := s.current.Load(); current != nil && !(*current).IsClosed() {
		return *current, true
	}
	return conn, false
}

func (s *Slot[C]) get(ctx context.Context, patience time.Duration) (none C, _ error) {
	if conn, ok := s.open(); ok {
		return conn, nil
	}
	deadline := time.Now().Add(patience)
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return none, ctx.Err()
	}
	if conn, ok := s.open(); ok {
		return conn, nil
	}
	if s.closed {
		return none, binder.ErrClosed
	}
	for s.failure == nil || s.failedAt.Before(deadline) {
		if s.failure != nil && !running.Sleep(ctx, time.Until(s.failedAt.Add(pause))) {
			break
		}
		dialling, cancel := context.WithTimeout(ctx, dialTimeout)
		conn, err := s.dial(dialling)
		cancel()
		if s.failure, s.failedAt = err, time.Now(); err == nil {
			s.current.Store(&conn)
			return conn, nil
		}
	}
	return none, s.failure
}

// Close makes no more connections, and passes the open one, if any, to hangUp.
func (s *Slot[C]) Close(hangUp func(C)) {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	s.closed = true
	if conn, ok := s.open(); ok {
		hangUp(conn)
	}
	s.current.Store(nil)
}
