package server

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"example.com/tribus/internal/checkback"
	"example.com/tribus/internal/cluster"
	"example.com/tribus/internal/cluster/peer"
	"example.com/tribus/internal/config"
	"example.com/tribus/internal/tlsfile"
)

// handOverTimeout bounds the wait for other nodes to take this one's shards.
// What is left then goes to an election.
const handOverTimeout = 5 * time.Second

// clusterOptions returns nil for a single node. Otherwise its Network must be closed.
func clusterOptions(c config.Cluster, logger *slog.Logger) (*cluster.Options, error) {
	if c.Node == "" {
		return nil, nil
	}
	options := peer.Options{Name: c.Node, Logger: logger}
	secrets, err := c.Secrets()
	if err != nil {
		return nil, err
	}
	if secrets != nil {
		options.Secret, options.OtherSecrets = secrets[0], secrets[1:]
	}
	if c.TLS.Cert != "" {
		if options.TLS, err = tlsfile.Load(c.TLS, logger); err != nil {
			return nil, fmt.Errorf("the cluster's TLS files: %w", err)
		}
	}
	peers := make(map[string]string)
	for name, address := range c.Peers {
		peers[name] = address.String()
	}
	return &cluster.Options{Name: c.Node, Peers: peers, Network: peer.New(options)}, nil
}

// serveNodes lets the other nodes in. Unlike a door's, this listener outlasts the
// broker, whose last writes need a majority.
func (s *Server) serveNodes() {
	if s.network != nil {
		s.serveIn(&s.watched, EndpointCluster, s.network.Serve)
		stop := checkback.Relay(s.broker)
		s.late = append(s.late, part{EndpointCluster, func(context.Context) error { stop(); return nil }})
	}
}

// handOver moves this node's shards to others while its doors still answer, so
// that no client waits for an election.
func (s *Server) handOver(ctx context.Context) {
	node := s.broker.Cluster()
	if node == nil || s.broker.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, handOverTimeout)
	defer cancel()
	if err := node.HandOver(ctx); err != nil {
		s.logger.Warn("stopping without having handed over every shard", "error", err)
	}
}

func (s *Server) closeNetwork() {
	if s.network != nil {
		s.network.Close()
	}
}
