package server

import (
	"cmp"
	"context"
	"net/http"

	"example.com/tribus/binder/embedded"
	"example.com/tribus/binder/remote"
	"example.com/tribus/internal/config"
	"example.com/tribus/internal/sidecar"
)

func (s *Server) openDapr(app config.App) error {
	logger := s.doorLogger(config.Dapr)
	binder := embedded.New(s.broker, logger)
	opened, err := sidecar.Open(context.Background(), app, sidecar.Options{Broker: sidecar.Embedded{Binder: binder}, Logger: logger})
	if err != nil {
		return err
	}
	s.sidecar = opened
	s.early = append(s.early, part{string(config.Dapr), func(ctx context.Context) error {
		return cmp.Or(opened.Shutdown(ctx), binder.Close(ctx))
	}})
	s.serve(EndpointDaprHTTP, opened.Door.ServeAPI)
	s.serve(EndpointDaprGRPC, opened.Door.ServeGRPC)
	return nil
}

// Sidecar returns the Dapr door and its resources, or nil if that door is closed.
func (s *Server) Sidecar() *sidecar.Sidecar { return s.sidecar }

// openToSidecars returns the admin port's handlers for sidecars in other processes.
func (s *Server) openToSidecars() map[string]http.Handler {
	logger := s.doorLogger(config.Admin)
	binder := embedded.New(s.broker, logger)
	sidecars := remote.NewServer(binder, logger)
	stopWatching := func() {}
	if node := s.broker.Cluster(); node != nil {
		sidecars.Cluster, stopWatching = watchAdminPorts(node, s.endpoints.address(EndpointAdmin))
	}
	s.early = append(s.early, part{"sidecars", func(ctx context.Context) error {
		stopWatching()
		return cmp.Or(sidecars.Shutdown(ctx), binder.Close(ctx))
	}})
	return map[string]http.Handler{remote.Path: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.sidecars.arrive()
		defer s.sidecars.leave()
		sidecars.ServeHTTP(w, r)
	})}
}
