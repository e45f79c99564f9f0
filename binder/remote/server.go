package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"

	"example.com/tribus/binder"
)

const maxClients = 4096

var errShuttingDown = errors.New("the broker is shutting down")

// A Server lets clients in other processes use a binder. It is an
// [http.Handler] for [Path], and does not ask who they are.
type Server struct {
	// Cluster is set, before the server is used, if the broker is one node of a cluster.
	Cluster Cluster

	binder binder.Binder
	logger *slog.Logger

	mu       sync.Mutex
	peers    map[*peer]struct{}
	stopping bool
	serving  sync.WaitGroup
}

// NewServer returns a server for b, which must stay open until Shutdown has
// returned. If b is a [binder.Transactor], it must take a nil check-back for a
// producer that answers no questions. The logger may be nil.
func NewServer(b binder.Binder, logger *slog.Logger) *Server {
	return &Server{binder: b, logger: cmp.Or(logger, slog.New(slog.DiscardHandler)), peers: make(map[*peer]struct{})}
}

// ServeHTTP takes over the request's connection until the client goes.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Upgrade") != protocol {
		w.Header().Set("Upgrade", protocol)
		http.Error(w, "this broker speaks "+protocol, http.StatusUpgradeRequired)
		return
	}
	if err := s.checkNode(r.Header.Get(clusterHeader)); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	p := s.admit(w)
	if p == nil {
		return
	}
	defer s.serving.Done()
	if s.Cluster != nil {
		s.serving.Go(func() { vouch(s.Cluster, p.link) })
	}
	if err := p.serve(); !errors.Is(err, io.EOF) && !errors.Is(err, errShuttingDown) {
		s.logger.Warn("lost a client; its messages go to others", "client", r.RemoteAddr, "error", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.peers, p)
}

// checkNode says why a client, which may want a certain cluster, should look elsewhere.
func (s *Server) checkNode(wanted string) error {
	switch {
	case wanted != "" && (s.Cluster == nil || s.Cluster.ID() != wanted):
		return errors.New("this broker is not a node of that cluster")
	case s.Cluster == nil:
		return nil
	}
	if err := s.Cluster.Ready(); err != nil {
		return fmt.Errorf("%w: %w", errNotReady, err)
	}
	return nil
}

// admit returns nil if it has refused the client.
func (s *Server) admit(w http.ResponseWriter) *peer {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.stopping:
		http.Error(w, errShuttingDown.Error(), http.StatusServiceUnavailable)
		return nil
	case len(s.peers) == maxClients:
		http.Error(w, "the broker has too many clients", http.StatusServiceUnavailable)
		return nil
	}
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return nil
	}
	// A new socket takes this much without waiting. If it fails, so does the link.
	_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+protocol+"\r\n\r\n")
	p := newPeer(s.binder, newLink(conn, buffered.Reader))
	s.peers[p] = struct{}{}
	s.serving.Add(1)
	return p
}

// Shutdown lets the clients' running handlers finish, answers their publishes,
// and hangs up. If ctx ends first, it hangs up at once and returns ctx's error.
func (s *Server) Shutdown(ctx context.Context) error {
	s.mu.Lock()
	var peers []*peer
	if !s.stopping {
		peers = slices.Collect(maps.Keys(s.peers))
	}
	s.stopping = true
	s.mu.Unlock()

	var draining sync.WaitGroup
	for _, p := range peers {
		draining.Go(func() { p.drain(ctx) })
	}
	draining.Wait()
	s.serving.Wait()
	return ctx.Err()
}
