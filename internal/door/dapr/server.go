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

	"example.com/tribus/binder"
	"example.com/tribus/internal/door"
)

// componentName is the name of the one pub/sub component.
const componentName = "pubsub"

// Options configure a Server. Only Binder is required.
type Options struct {
	Logger *slog.Logger
	// Binder backs the component named "pubsub". It stays the caller's to close,
	// after Shutdown.
	Binder binder.Binder

	// AppID is the source of published events, and the app's consumer group.
	AppID string
	// AppPort is where the app serves HTTP. With zero the door only publishes.
	// It needs an AppID.
	AppPort int
	// AppHost is the app's address, 127.0.0.1 by default.
	AppHost string
	// AppMaxConcurrency, if positive, bounds the calls to the app over all its
	// subscriptions. Otherwise each subscription makes at most 64 at once.
	AppMaxConcurrency int
	// Backoff spaces the attempts at a failing message or subscription.
	Backoff binder.Backoff

	// APIToken (DAPR_API_TOKEN) is demanded of callers, if set.
	APIToken string
	// AppAPIToken (APP_API_TOKEN) is sent to the app, if set.
	AppAPIToken string
}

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

// New returns a Server that does nothing until Serve is called.
func New(opts Options) *Server {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	opts.AppHost = cmp.Or(opts.AppHost, "127.0.0.1")
	s := &Server{opts: opts, component: newComponent(componentName, opts.Binder)}
	s.requests, s.stopRequests = context.WithCancel(context.Background())
	s.acceptor = door.NewAcceptor(opts.Logger, s.connectionHandler())
	app := newAppClient(net.JoinHostPort(opts.AppHost, strconv.Itoa(opts.AppPort)), opts.AppAPIToken, opts.AppMaxConcurrency)
	s.subscriber = newSubscriber(opts, s.component, app)
	return s
}

// Serve answers the Dapr HTTP API on ln, and returns nil after Shutdown. It may
// be called for several listeners. The first call starts delivery to the app.
func (s *Server) Serve(ln net.Listener) error {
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
