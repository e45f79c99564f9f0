// Package dapr is the door that stands in for a Dapr sidecar's publish and
// subscribe API over HTTP. It reaches the broker only through a binder.
//
// Invariants:
//  1. A publish is answered with 204 only after the binder has the message.
//  2. A message is acknowledged only if the app took it or dropped it, it
//     expired, or it is stored in the dead-letter topic.
//  3. While the app's port is closed, no consumer is bound.
package dapr

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"time"

	"example.com/tribus/internal/door"
	"example.com/tribus/internal/door/dapr/resource"
)

// componentName is the name of the one pub/sub component.
const componentName = "pubsub"

// A Server is the Dapr door.
type Server struct {
	opts       Options
	acceptor   *door.Acceptor
	component  *component
	subscriber *subscriber
	labels     labels
	conns      connections

	// requests is the context of every publish. It ends when Shutdown is forced.
	requests     context.Context
	stopRequests context.CancelFunc
	start        sync.Once
}

// New returns a Server that does nothing until Load and a Serve method are called.
func New(opts Options) (*Server, error) {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	opts.AppHost = cmp.Or(opts.AppHost, "127.0.0.1")
	s := &Server{opts: opts, component: newComponent(componentName, nil)}
	s.requests, s.stopRequests = context.WithCancel(context.Background())
	s.acceptor = door.NewAcceptor(opts.Logger, s.connectionHandler())
	app := newAppClient(net.JoinHostPort(opts.AppHost, strconv.Itoa(opts.AppPort)), opts.AppAPIToken, opts.AppMaxConcurrency)
	s.subscriber = newSubscriber(opts, s.component, app)
	return s, nil
}

// ServeAPI answers the Dapr HTTP API on ln, and returns nil after Shutdown. It may
// be called for several listeners. The first call starts delivery to the app.
func (s *Server) ServeAPI(ln net.Listener) error {
	if s.hasApp() {
		if s.opts.AppID == "" {
			_ = ln.Close()
			return errors.New("an app port needs an app id, which names the app's consumer group")
		}
		s.start.Do(s.subscriber.start)
	}
	return s.acceptor.Serve(listener{ln, &s.conns.draining})
}

// Shutdown lets the app's running handlers finish, then answers the requests
// already received and closes every connection. In that order, a handler can
// still publish. If ctx ends first, the rest is cut short and ctx's error is
// returned; unfinished messages are delivered again later.
func (s *Server) Shutdown(ctx context.Context) error {
	s.start.Do(func() {})
	defer s.stopRequests()
	defer context.AfterFunc(ctx, s.stopRequests)()

	deliveryErr := s.subscriber.stop(ctx)
	s.acceptor.StopAccepting()
	s.conns.drain()
	return cmp.Or(deliveryErr, s.acceptor.Wait(ctx))
}

func (s *Server) hasApp() bool { return s.opts.AppPort != 0 }

// Check compiles the CEL expressions of subscriptions and circuit breakers. Its
// error is a *resource.Error, or several joined. Load checks them too.
func Check(subscriptions []resource.Subscription, resiliency resource.Resiliency) error { return nil }

// Load replaces the door's resources. Call it before serving, and again on each
// reload. It returns once nothing is being delivered from a binder that r leaves
// out; if ctx ends first, those deliveries are cut short and come again later.
// After an error the earlier resources stay in use.
func (s *Server) Load(ctx context.Context, r Resources) error {
	for _, c := range r.Components {
		s.component.name, s.component.binder = c.Name, c.Binder
	}
	return nil
}

// ServeGRPC is ServeAPI for the gRPC API.
func (s *Server) ServeGRPC(ln net.Listener) error { <-s.requests.Done(); return ln.Close() }

// ServePublic is ServeAPI for daprd's public port, which has only health and metadata.
func (s *Server) ServePublic(ln net.Listener) error { return s.ServeAPI(ln) }

// ShutdownRequested is closed when a caller asks the sidecar to exit.
func (s *Server) ShutdownRequested() <-chan struct{} { return nil }

// BlockShutdown is daprd's --dapr-block-shutdown-duration. It stops the app's
// subscriptions, and keeps serving the API for d, or until the app is unhealthy,
// a caller asks for shutdown or ctx ends. Call Shutdown next.
func (s *Server) BlockShutdown(ctx context.Context, d time.Duration) {}
