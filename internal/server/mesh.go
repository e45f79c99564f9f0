package server

import (
	"cmp"
	"context"

	"example.com/tribus/internal/door/nats"
	"example.com/tribus/internal/door/nats/mesh"
)

// natsIdentity names a node's NATS server after the node, unless it has a name.
func (s *Server) natsIdentity(options nats.Options) nats.Options {
	if node := s.broker.Cluster(); node != nil {
		options.ServerName = cmp.Or(options.ServerName, node.Name())
	}
	return options.WithIdentity()
}

// openMesh returns nil on a single node. Other nodes forward requests at once, so
// it comes after the services.
func (s *Server) openMesh(options *nats.Options) *mesh.Mesh {
	node := s.broker.Cluster()
	if node == nil {
		return nil
	}
	return mesh.New(mesh.Options{
		Network: node.Network(), Router: options.Router, Logger: options.Logger,
		Self: options.Profile(s.endpoints.address(EndpointNATS), s.endpoints.address(EndpointWebSocket)),
	})
}

// stopNATS closes the mesh last, since the answers to its clients' last requests cross it.
func (s *Server) stopNATS(ctx context.Context) error {
	if links := s.nats.Options().Mesh; links != nil {
		defer links.Close()
	}
	return s.nats.Shutdown(ctx)
}
