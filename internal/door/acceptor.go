// Package door holds what the protocol doors have in common: the accept loop
// and log throttle of the raw-TCP doors, and the browser check of the HTTP
// doors. It knows no protocol and nothing of the broker.
package door

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	minAcceptBackoff = 5 * time.Millisecond
	maxAcceptBackoff = time.Second
)

// An Acceptor runs a handler for each connection of any number of listeners,
// and knows which are still open. A door shuts down in three steps:
// StopAccepting, then whatever makes its handlers return (InterruptReads, for
// one), then Wait.
type Acceptor struct {
	logger *slog.Logger
	handle func(net.Conn)

	running sync.WaitGroup // accept loops and handlers
	stopped chan struct{}  // closed under mu

	mu        sync.Mutex
	listeners map[net.Listener]struct{}
	conns     map[net.Conn]struct{}
}

// NewAcceptor returns an Acceptor that calls handle on a goroutine of its own
// for each connection, and closes the connection when handle returns. The
// connection is the listener's own value, not a wrapper. Closing it must be
// enough to make handle return.
func NewAcceptor(logger *slog.Logger, handle func(net.Conn)) *Acceptor {
	return &Acceptor{
		logger:    logger,
		handle:    handle,
		stopped:   make(chan struct{}),
		listeners: make(map[net.Listener]struct{}),
		conns:     make(map[net.Conn]struct{}),
	}
}

// Serve accepts connections from ln, and closes it before returning. It waits
// out temporary errors, such as running out of file descriptors. After
// StopAccepting it returns nil.
func (a *Acceptor) Serve(ln net.Listener) error {
	if !admit(a, a.listeners, ln) {
		_ = ln.Close()
		return nil
	}
	defer release(a, a.listeners, ln)

	backoff := minAcceptBackoff
	for {
		conn, err := ln.Accept()
		switch {
		case err == nil:
			backoff = minAcceptBackoff
			a.start(conn)
		case a.isStopped():
			return nil
		case isTemporary(err):
			a.logger.Warn("cannot accept a connection; will retry", "address", ln.Addr().String(), "error", err, "after", backoff)
			select {
			case <-time.After(backoff):
			case <-a.stopped:
				return nil
			}
			backoff = min(2*backoff, maxAcceptBackoff)
		default:
			return fmt.Errorf("accept on %s: %w", ln.Addr(), err)
		}
	}
}

func (a *Acceptor) start(conn net.Conn) {
	if !admit(a, a.conns, conn) {
		_ = conn.Close()
		return
	}
	go func() {
		defer release(a, a.conns, conn)
		a.handle(conn)
	}()
}

// StopAccepting closes every listener and leaves the connections open. No
// connection is admitted once it has returned. It may be called again.
func (a *Acceptor) StopAccepting() {
	a.mu.Lock()
	if !a.isStopped() {
		close(a.stopped)
	}
	listeners := slices.Collect(maps.Keys(a.listeners))
	a.mu.Unlock()

	for _, ln := range listeners {
		_ = ln.Close()
	}
}

// InterruptReads makes every read of an open connection fail with
// os.ErrDeadlineExceeded, until its handler sets another read deadline. Writes
// still work, so a handler can answer what it has already received.
func (a *Acceptor) InterruptReads() {
	for _, conn := range a.openConns() {
		_ = conn.SetReadDeadline(time.Unix(1, 0))
	}
}

// Wait stops accepting, and returns once every handler and every call of Serve
// has. If ctx ends first it closes the remaining connections, still waits for
// their handlers, and returns ctx's error.
func (a *Acceptor) Wait(ctx context.Context) error {
	a.StopAccepting()
	idle := make(chan struct{})
	go func() {
		a.running.Wait()
		close(idle)
	}()
	select {
	case <-idle:
		return nil
	case <-ctx.Done():
	}

	forced := a.openConns()
	for _, conn := range forced {
		_ = conn.Close()
	}
	<-idle
	if len(forced) == 0 {
		return nil
	}
	return ctx.Err()
}

func (a *Acceptor) openConns() []net.Conn {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Keys(a.conns))
}

func (a *Acceptor) isStopped() bool {
	select {
	case <-a.stopped:
		return true
	default:
		return false
	}
}

// A socket is a listener or a connection.
type socket interface {
	comparable
	Close() error
}

// admit adds s to one of a's sets, unless a has stopped. Deciding that under
// the lock is what keeps running.Add from racing with Wait.
func admit[S socket](a *Acceptor, set map[S]struct{}, s S) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.isStopped() {
		return false
	}
	set[s] = struct{}{}
	a.running.Add(1)
	return true
}

// release closes s and undoes admit.
func release[S socket](a *Acceptor, set map[S]struct{}, s S) {
	_ = s.Close()
	a.mu.Lock()
	delete(set, s)
	a.mu.Unlock()
	a.running.Done()
}

// isTemporary reports whether the listener outlives err. Go does not count a
// kernel that is short of memory as temporary, though accept(2) does.
func isTemporary(err error) bool {
	var temporary interface{ Temporary() bool }
	return errors.As(err, &temporary) && temporary.Temporary() ||
		errors.Is(err, syscall.ENOBUFS) || errors.Is(err, syscall.ENOMEM)
}
