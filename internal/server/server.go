// Package server runs one broker with its doors: it binds the ports, connects
// the parts, watches them, and stops them in the right order.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/cluster/peer"
	"example.com/tribus/internal/config"
	"example.com/tribus/internal/door/nats"
	"example.com/tribus/internal/door/nats/jetstream"
	"example.com/tribus/internal/sidecar"
	"example.com/tribus/internal/store/disk"
)

// stageTimeout bounds each of the two stages of a shutdown. With the hand-over
// they fit in the 30 seconds that Kubernetes allows by default.
const stageTimeout = 10 * time.Second

var (
	errShuttingDown = errors.New("shutting down")
	errLameDuck     = errors.New("in lame duck mode")
)

// Options are what a Server needs besides its settings. All are optional.
type Options struct {
	Logger  *slog.Logger
	Version string
	// FS holds the data folder. It defaults to the real file system.
	FS disk.FS
	// Listen opens each listener, whose Addr must be a *net.TCPAddr. It defaults to real ports.
	Listen func(netip.AddrPort) (net.Listener, error)
}

// A Server is a running broker and its doors.
type Server struct {
	logger    *slog.Logger
	broker    *broker.Broker
	network   *peer.Network // nil on a single node
	endpoints endpoints
	nats      *nats.Server       // nil if that door is closed
	jetStream *jetstream.Service // likewise
	sidecar   *sidecar.Sidecar   // likewise
	sidecars  *attendance

	// Shutdown stops the early parts together, and then the late ones.
	early, late []part
	serving     sync.WaitGroup
	leaving     atomic.Pointer[error] // why no new work should be sent here

	failure context.Context // its cause is the first failure of the broker or a listener
	fail    context.CancelCauseFunc
	watched sync.WaitGroup
	stopped chan struct{}

	shutdown    sync.Once
	shutdownErr error
}

// A part is something to stop before the broker closes.
type part struct {
	name string
	stop func(context.Context) error
}

// Start recovers the data folder and opens the doors. When it returns, they
// accept work. Shutdown must follow.
func Start(c *config.Config, opts Options) (*Server, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	c = c.Effective()
	if err := sidecar.Check(c.App); err != nil {
		return nil, err
	}
	hosts, err := c.ResolveHosts()
	if err != nil {
		return nil, err
	}
	s := &Server{logger: cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)), stopped: make(chan struct{}), sidecars: newAttendance()}

	nodes, err := clusterOptions(c.Cluster, s.logger)
	if err != nil {
		return nil, err
	}
	if nodes != nil {
		s.network = nodes.Network
	}

	// The folder comes before the ports. When a server is started twice, its lock
	// explains more than six taken ports would.
	if s.broker, err = broker.Open(broker.Options{Dir: c.DataDir, FS: opts.FS, Logger: s.logger, Cluster: nodes}); err != nil {
		s.closeNetwork()
		return nil, err
	}
	if s.endpoints, err = listen(c, hosts, opts.Listen); err != nil {
		defer s.closeNetwork()
		return nil, errors.Join(err, s.broker.Close())
	}
	s.failure, s.fail = context.WithCancelCause(context.Background())
	s.watched.Go(s.watchBroker)
	s.serveNodes()
	if err := s.openDoors(c, opts.Version); err != nil {
		return nil, errors.Join(err, s.Shutdown(context.Background()))
	}
	return s, nil
}

// Endpoints lists the listeners of the open doors, including any whose port was
// taken.
func (s *Server) Endpoints() []Endpoint {
	list := make([]Endpoint, len(s.endpoints))
	for i, e := range s.endpoints {
		list[i] = *e
	}
	return list
}

// Health returns nil if every open door accepts work, and otherwise why not.
func (s *Server) Health() error {
	if err := s.cause(); err != nil {
		return err
	}
	if why := s.leaving.Load(); why != nil {
		return *why
	}
	if node := s.broker.Cluster(); node != nil {
		return node.Ready()
	}
	return nil
}

// Failed is closed if the broker or a listener fails for good. Shutdown then
// returns the cause.
func (s *Server) Failed() <-chan struct{} { return s.failure.Done() }

func (s *Server) watchBroker() {
	select {
	case <-s.broker.Failed():
		s.fail(s.cause())
	case <-s.stopped:
	}
}

// cause asks the broker itself, so that it never lags behind a failed write.
func (s *Server) cause() error {
	if err := s.broker.Err(); err != nil {
		return fmt.Errorf("the broker failed: %w", err)
	}
	return context.Cause(s.failure)
}

// SetNATSMaxConnections changes that limit, and closes the connections over it.
func (s *Server) SetNATSMaxConnections(limit int) {
	if s.nats != nil {
		s.nats.SetMaxConnections(limit)
	}
}

// LameDuck tells NATS clients to move to another server, and returns when they
// have all gone, ctx ends or the server fails. The other doors stay open until
// Shutdown.
func (s *Server) LameDuck(ctx context.Context) {
	s.leaving.CompareAndSwap(nil, &errLameDuck)
	if s.nats == nil {
		return
	}
	s.logger.Info("entering lame duck mode")
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.failure, cancel)()
	_ = s.nats.LameDuck(ctx) // It fails only when ctx ends.
}

// Shutdown answers the work in hand, and closes the doors and the broker. Once
// ctx ends it waits for no client. Cutting a client off loses nothing that was
// acknowledged, so that is logged and is no error. Later calls return the same
// result.
func (s *Server) Shutdown(ctx context.Context) error {
	s.shutdown.Do(func() {
		s.leaving.Store(&errShuttingDown)
		s.logger.Info("shutting down")
		s.handOver(ctx)
		s.stopTogether(ctx, s.early)
		s.stopTogether(ctx, s.late)
		s.serving.Wait()
		for _, e := range s.endpoints {
			if e.listener != nil && e.door != config.Nodes {
				e.listener.Close() // In case no door got to serve it.
			}
		}

		closeErr := s.broker.Close()
		s.closeNetwork()
		close(s.stopped)
		s.watched.Wait()
		s.shutdownErr = cmp.Or(s.cause(), closeErr)
	})
	return s.shutdownErr
}

func (s *Server) stopTogether(ctx context.Context, parts []part) {
	ctx, cancel := context.WithTimeout(ctx, stageTimeout)
	defer cancel()
	var stopping sync.WaitGroup
	for _, p := range parts {
		stopping.Go(func() {
			if err := p.stop(ctx); err != nil {
				s.logger.Warn("stopped without waiting for all clients", "door", p.name, "error", err)
			}
		})
	}
	stopping.Wait()
}
