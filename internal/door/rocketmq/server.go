// Package rocketmq is the broker side of RocketMQ's remoting protocol.
//
// Each connection has one goroutine that reads requests. It answers the cheap
// ones itself, hands those of one read that change stored state to the broker
// as one batch (commit.go), and passes pulls to a worker that runs only while
// one of them can be answered (puller.go). No request waits for a parked pull,
// and the broker's goroutine never waits for a client.
package rocketmq

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// Options configure a Server.
type Options struct {
	Broker *broker.Broker
	// Port is the port that routes and message ids name: that of the main
	// listener, not of the VIP channel.
	Port uint16
	// AdvertiseHost is the host name or IP address that routes name. By default
	// each client is given the address at which it reached the NameServer.
	AdvertiseHost string
	// Logger defaults to one that discards.
	Logger *slog.Logger
	// IdleTimeout closes a silent connection, and ends a membership that no
	// heartbeat has renewed. It defaults to remoting.IdleTimeout.
	IdleTimeout time.Duration
}

// Server serves RocketMQ producers and consumers. It is also the
// nameserver.RouteSource that leads clients to it.
type Server struct {
	broker        *broker.Broker
	port          uint16
	advertiseHost string
	logger        *slog.Logger
	idleTimeout   time.Duration

	acceptor *door.Acceptor
	stopping context.Context
	stop     context.CancelFunc

	members   *membership
	openPulls atomic.Int64 // received and not yet answered, on all connections
	commits   sync.Pool    // of *commit, so that an idle connection holds none
}

// New returns a Server that is ready to Serve.
func New(opts Options) *Server {
	s := &Server{
		broker:        opts.Broker,
		port:          opts.Port,
		advertiseHost: opts.AdvertiseHost,
		logger:        cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
		idleTimeout:   cmp.Or(opts.IdleTimeout, remoting.IdleTimeout),
	}
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.acceptor = door.NewAcceptor(s.logger, s.serveConn)
	s.members = newMembership(s.idleTimeout)
	s.commits.New = func() any { return newCommit(s.broker) }
	return s
}

// Serve accepts clients from ln. The main port and the VIP channel speak the
// same protocol, so call it once for each. It returns nil after Shutdown.
func (s *Server) Serve(ln net.Listener) error { return s.acceptor.Serve(ln) }

// Shutdown stops accepting, answers the requests already read and closes every
// connection. If ctx ends first, it closes them at once. The broker must stay
// open until it returns.
func (s *Server) Shutdown(ctx context.Context) error {
	s.acceptor.StopAccepting()
	s.stop()
	s.acceptor.InterruptReads()
	return s.acceptor.Wait(ctx)
}
