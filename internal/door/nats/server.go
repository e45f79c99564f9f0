// Package nats is the door for core NATS clients. Each connection has one
// goroutine, which parses frames where they were read, gives them to the router
// and flushes the resulting output once per read.
package nats

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/door"
	"example.com/tribus/internal/door/nats/wire"
)

// Reasons for which the server ends a healthy connection.
var (
	errShutdown = errors.New("server is shutting down")
	errLameDuck = errors.New("server is in lame duck mode")
)

// Server serves the NATS client protocol.
type Server struct {
	options  Options
	started  time.Time
	acceptor *door.Acceptor
	domain   domainPrefix

	lastClientID atomic.Uint64
	lameDuck     atomic.Bool
	drain        sync.Once
	drained      chan struct{} // closed once connections may close for Shutdown
	readers      countdown     // connections that may still publish
	open         countdown

	mu       sync.Mutex
	conns    map[*conn]struct{}
	maxConns int // starts as options.MaxConnections
	stopping bool
	history  history
}

// New returns a Server that is not yet listening.
func New(options Options) *Server {
	s := &Server{options: options.withDefaults(), started: time.Now(), drained: make(chan struct{}), conns: make(map[*conn]struct{})}
	s.maxConns = s.options.MaxConnections
	s.domain = prefixOfDomain(options.JetStreamDomain)
	s.acceptor = door.NewAcceptor(s.options.Logger, s.serveSocket)
	if options.Mesh != nil {
		options.Mesh.WatchURLs(s.updateClients)
	}
	return s
}

// Serve accepts clients from ln, and returns nil after LameDuck or Shutdown. It
// may be called for several listeners.
func (s *Server) Serve(ln net.Listener) error { return s.acceptor.Serve(ln) }

// ServeWebSocket is Serve for clients that speak the protocol over WebSocket.
func (s *Server) ServeWebSocket(ln net.Listener) error { return s.Serve(webSocketListener{ln}) }

// LameDuck moves clients to other servers gently. It stops accepting and tells
// the clients, serves them for the grace period, and then closes them one by
// one over the rest of the duration. It returns when the last has been closed
// or has left, or with ctx's error. Shutdown must still follow.
func (s *Server) LameDuck(ctx context.Context) error {
	s.acceptor.StopAccepting()
	if s.options.Mesh != nil {
		s.options.Mesh.Withdraw()
	}
	s.lameDuck.Store(true)
	s.updateClients()
	if err := s.open.wait(ctx, time.After(s.options.LameDuckGrace)); err != nil {
		return err
	}
	conns := s.openConns()
	for _, c := range conns {
		_ = c.interrupt(errLameDuck)
		// As upstream, a few clients do not take the whole duration.
		pause := min(time.Second, (s.options.LameDuckDuration-s.options.LameDuckGrace)/time.Duration(len(conns)))
		if err := s.open.wait(ctx, time.After(pause)); err != nil {
			return err
		}
	}
	return s.open.wait(ctx, nil)
}

// Shutdown stops accepting and reading, runs Options.Drain, writes what is
// pending and closes every connection. If ctx ends first, it closes them at
// once and returns ctx's error.
func (s *Server) Shutdown(ctx context.Context) error {
	s.acceptor.StopAccepting()
	var err error
	s.drain.Do(func() {
		defer close(s.drained)
		s.mu.Lock()
		s.stopping = true
		s.mu.Unlock()
		for _, c := range s.openConns() {
			_ = c.interrupt(errShutdown)
		}
		err = s.readers.wait(ctx, nil)
		if s.options.Drain != nil {
			s.options.Drain(ctx)
		}
	})
	return cmp.Or(s.acceptor.Wait(ctx), err)
}

// SetMaxConnections changes that limit, which must be above 0. The newest
// connections over it are told so and closed.
func (s *Server) SetMaxConnections(limit int) {
	s.mu.Lock()
	s.maxConns = limit
	s.mu.Unlock()

	// One that is on its way out must not cost a healthy one its place.
	conns := slices.DeleteFunc(s.openConns(), (*conn).isEnding)
	slices.SortFunc(conns, func(a, b *conn) int { return cmp.Compare(a.id, b.id) })
	for _, c := range conns[min(limit, len(conns)):] {
		_ = c.interrupt(wire.ErrMaxConnections)
	}
}

// admit counts c as open and reading, or says why not.
func (s *Server) admit(c *conn) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.stopping || s.lameDuck.Load():
		return errShutdown
	case len(s.conns) >= s.maxConns:
		return wire.ErrMaxConnections
	}
	s.conns[c] = struct{}{}
	s.history.admitted++
	s.readers.add()
	s.open.add()
	return nil
}

// forget moves c from the open connections to the history.
func (s *Server) forget(c *conn, reason error) {
	last := c.describe()
	last.Stop, last.Reason, last.client = time.Now(), closeReason(reason), nil
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c)
	s.history.add(last, reason)
	s.open.done()
}

func (s *Server) openConns() []*conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.conns))
}
