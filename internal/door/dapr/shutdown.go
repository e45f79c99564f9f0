package dapr

import (
	"context"
	"time"
)

// ShutdownRequested is closed when a caller asks the sidecar to exit.
func (s *Server) ShutdownRequested() <-chan struct{} { return s.wanted.Done() }

// requestShutdown serves that call. A forced one waits for no handler.
func (s *Server) requestShutdown(forced bool) {
	s.opts.Logger.Info("a caller asked for shutdown", "forced", forced)
	if forced {
		s.subscribing.end()
		s.handling.end()
	}
	s.wanted.end()
}

// BlockShutdown is daprd's --dapr-block-shutdown-duration. It stops the app's
// subscriptions, and keeps serving the API for d, or until the app is unhealthy,
// a caller asks for shutdown or ctx ends. Call Shutdown next.
func (s *Server) BlockShutdown(ctx context.Context, d time.Duration) {
	s.subscribing.end()
	ctx, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	defer context.AfterFunc(s.wanted, cancel)()
	s.subscriber.health.await(ctx, unhealthy)
}

// StopDelivering ends every subscription for good, and lets the running handlers
// finish until ctx ends. The API stays open. Call Shutdown next.
func (s *Server) StopDelivering(ctx context.Context) {
	s.subscribing.end()
	for _, c := range s.catalog.Load().components {
		c.retire(ctx)
	}
}

// Shutdown lets the app's running handlers finish, then answers the requests
// already received and closes every connection. In that order, a handler can
// still publish. If ctx ends first, the rest is cut short and ctx's error is
// returned; unfinished messages are delivered again later.
func (s *Server) Shutdown(ctx context.Context) error {
	s.start.Do(func() {})
	s.subscribing.end()
	defer s.publishing.end()
	inTime := context.AfterFunc(ctx, func() {
		s.handling.end()
		s.publishing.end()
		s.grpc.Stop()
	})

	s.loading.Lock()
	s.StopDelivering(ctx)
	s.loading.Unlock()
	s.handling.end()
	s.subscriber.close()

	s.acceptor.StopAccepting()
	s.conns.drain()
	defer s.forwarder.close()
	defer time.AfterFunc(forwardGrace, s.forwarder.calls.end).Stop()
	s.grpc.GracefulStop()
	if err := s.acceptor.Wait(ctx); inTime() {
		return err
	}
	return ctx.Err()
}
