package dapr

import "context"

// StopDelivering ends every subscription for good, and lets the running handlers
// finish until ctx ends. The API stays open. Call Shutdown next.
func (s *Server) StopDelivering(ctx context.Context) {
	s.subscribing.end()
	for _, c := range s.catalog.Load().components {
		c.retire(ctx)
	}
}
