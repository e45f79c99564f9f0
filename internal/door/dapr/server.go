// Package dapr is the door that stands in for the publish and subscribe part of
// a Dapr sidecar, over HTTP and gRPC. It reaches brokers only through binders.
//
// Invariants:
//  1. A publish succeeds only after the binder has the message.
//  2. A message is acknowledged only if the app took it or turned it down, it
//     expired or matched no rule, or a dead-letter or parking topic has it.
//  3. While the app is unreachable or unhealthy, no consumer is bound for it.
//  4. The wait before a retry is the binder's, so it holds no handler and
//     survives a restart.
package dapr

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"

	"example.com/tribus/internal/door"
	"example.com/tribus/internal/door/dapr/app"
)

const (
	defaultMaxBodyBytes = 4 << 20
	minHeaderBytes      = 16 << 10
)

// A Server is the Dapr door.
type Server struct {
	opts       Options
	bulkLimits bulkLimits
	acceptor   *door.Acceptor
	conns      connections
	grpc       *grpc.Server
	forwarder  *forwarder
	subscriber *subscriber
	labels     labels

	loading sync.Mutex // held by Load and Shutdown
	catalog atomic.Pointer[catalog]
	start   sync.Once

	// These end in this order.
	wanted      phase // until a caller asks for shutdown
	subscribing phase // while consumers take messages
	handling    phase // while their handlers may run
	publishing  phase // while publishes may run
}

// New returns a Server that does nothing until Load and a Serve method are called.
func New(opts Options) (*Server, error) {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	opts.AppHost = cmp.Or(opts.AppHost, "127.0.0.1")
	opts.AppProtocol = cmp.Or(opts.AppProtocol, "http")
	opts.AppMaxConcurrency = max(opts.AppMaxConcurrency, 0)
	opts.MaxBodyBytes = cmp.Or(max(opts.MaxBodyBytes, 0), defaultMaxBodyBytes)
	opts.MaxHeaderBytes = max(opts.MaxHeaderBytes, minHeaderBytes)
	opts.AppHealth = opts.AppHealth.withDefaults()
	if opts.AppPort != 0 && opts.AppID == "" {
		return nil, errors.New("an app port needs an app id, which names the app's consumer group")
	}

	client, err := app.NewClient(opts.AppProtocol, net.JoinHostPort(opts.AppHost, strconv.Itoa(opts.AppPort)), opts.AppAPIToken)
	if err != nil {
		return nil, err
	}
	ever := context.Background()
	s := &Server{opts: opts, wanted: newPhase(ever), subscribing: newPhase(ever), handling: newPhase(ever), publishing: newPhase(ever)}
	s.bulkLimits = newBulkLimits(opts.MaxBodyBytes)
	if s.forwarder, err = newForwarder(&s.opts); err != nil {
		client.Close()
		return nil, err
	}
	s.catalog.Store(new(catalog))
	s.subscriber = newSubscriber(s.subscribing, &s.opts, client)
	s.acceptor = door.NewAcceptor(opts.Logger, s.connectionHandler())
	s.grpc = s.newGRPCServer()
	return s, nil
}

// ServeAPI answers the Dapr HTTP API on ln, and returns nil after Shutdown. It may
// be called for several listeners. The first Serve call starts delivery to the app.
func (s *Server) ServeAPI(ln net.Listener) error {
	s.start.Do(s.subscriber.start)
	return s.acceptor.Serve(listener{Listener: ln, draining: &s.conns.draining})
}

// ServePublic is ServeAPI for daprd's public port, which has only health and metadata.
func (s *Server) ServePublic(ln net.Listener) error {
	return s.acceptor.Serve(listener{Listener: ln, draining: &s.conns.draining, public: true})
}

// ServeGRPC is ServeAPI for the gRPC API.
func (s *Server) ServeGRPC(ln net.Listener) error {
	s.start.Do(s.subscriber.start)
	if err := s.grpc.Serve(ln); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}
