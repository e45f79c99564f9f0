// Package rocketmq is the broker side of RocketMQ's remoting protocol.
//
// It translates to package model, which has the rules that other protocols share.
//
// Each connection has one goroutine that reads requests. It answers the cheap
// ones itself, hands those of one read that change stored state to the broker
// as one batch (commit.go), and passes pulls to a worker that runs only while
// one of them can be answered (puller.go). A request that waits for anything
// else gets a goroutine (tasks.go). No request waits for a parked pull, and the
// broker's goroutine never waits for a client.
package rocketmq

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// Options configure a Server.
type Options struct {
	Model *model.Model
	// Admin, unless nil, answers the requests of admin tools.
	Admin Administrator
	// Port is the port that message ids name: that of the main
	// listener, not of the VIP channel.
	Port uint16
	// AdvertiseHost is the host that routes name. If it is an IP address, message ids
	// name it too, and otherwise the address at which their client reached the broker.
	AdvertiseHost string
	// Logger defaults to one that discards.
	Logger *slog.Logger
	// IdleTimeout closes a silent connection. It defaults to remoting.IdleTimeout.
	IdleTimeout time.Duration
}

// Server serves RocketMQ producers and consumers.
type Server struct {
	model         *model.Model
	admin         Administrator
	port          uint16
	advertiseHost string
	logger        *slog.Logger
	idleTimeout   time.Duration
	// brokerProperties start those of each delivered message.
	brokerProperties []byte

	locks         *locks
	watchers      watchers
	stopListening func()

	acceptor *door.Acceptor
	stopping context.Context
	stop     context.CancelFunc

	openPulls atomic.Int64 // received and not yet answered, on all connections
	openTasks atomic.Int64
	commits   sync.Pool // of *commit, so that an idle connection holds none
}

// New returns a Server that is ready to Serve. A model takes one Server at a time.
func New(opts Options) (*Server, error) {
	locks, err := openLocks(opts.Model)
	if err != nil {
		return nil, err
	}
	s := &Server{
		locks:            locks,
		watchers:         watchers{byTopic: map[string]map[*pull]*puller{}},
		model:            opts.Model,
		admin:            opts.Admin,
		port:             opts.Port,
		advertiseHost:    opts.AdvertiseHost,
		logger:           cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
		idleTimeout:      cmp.Or(opts.IdleTimeout, remoting.IdleTimeout),
		brokerProperties: opts.Model.BrokerProperties(),
	}
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.acceptor = door.NewAcceptor(s.logger, s.serveConn)
	s.commits.New = func() any { return &commit{batch: s.model.Broker.NewBatch()} }
	s.stopListening = s.model.Broker.Listen(broker.Listener{TopicChanged: func(t *broker.Topic) { s.watchers.wake(t.Name()) }})
	s.model.OnReset(s.watchers.wake)
	return s, nil
}

// storeHost is the broker's address inside messages and their ids, where only
// a literal IP address fits.
func (s *Server) storeHost(reached netip.Addr) netip.AddrPort {
	if advertised, err := netip.ParseAddr(s.advertiseHost); err == nil {
		reached = advertised
	}
	return netip.AddrPortFrom(reached, s.port)
}

// Serve accepts clients from ln. The main port and the VIP channel speak the
// same protocol, so call it once for each. It returns nil after Shutdown.
func (s *Server) Serve(ln net.Listener) error { return s.acceptor.Serve(ln) }

// Shutdown stops accepting, answers the requests already read and closes every
// connection. If ctx ends first, it closes them at once. The broker must stay
// open until it returns.
func (s *Server) Shutdown(ctx context.Context) error {
	defer s.locks.close()
	defer s.stopListening()
	s.acceptor.StopAccepting()
	s.stop()
	s.acceptor.InterruptReads()
	return s.acceptor.Wait(ctx)
}
