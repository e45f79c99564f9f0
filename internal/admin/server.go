package admin

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"runtime/metrics"
	"sync"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door"
)

const (
	readTimeout    = 30 * time.Second
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
)

var errShutdown = errors.New("the server is shutting down")

// Options configure a Server.
type Options struct {
	Broker  *broker.Broker
	Logger  *slog.Logger
	Version string
	// Health returns why the process does not accept work, or nil.
	Health func() error
	// Profiling serves Go's profiles under /debug/pprof/.
	Profiling bool
	// Monitoring, if set, answers a GET of any path with one element, such as
	// /varz. That includes /healthz, while Health finds nothing wrong.
	Monitoring http.Handler
	// Upgrades are the handlers, by path, that take over a connection. Their owner
	// closes it.
	Upgrades map[string]http.Handler
}

// Server is the admin door.
type Server struct {
	opts Options
	http *http.Server

	endRequests context.CancelCauseFunc
	conns       sync.WaitGroup
	silent      sync.Map // of the connections that have yet to send a request
}

// onLoopback is the context key of whether a request's listener is on loopback.
type onLoopback struct{}

// New returns a Server that is ready to Serve.
func New(opts Options) *Server {
	requests, endRequests := context.WithCancelCause(context.Background())
	s := &Server{opts: opts, endRequests: endRequests}
	s.http = &http.Server{
		Handler:        refuseWebPages(s.routes()),
		ReadTimeout:    readTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(opts.Logger.Handler(), slog.LevelWarn),
		ConnState:      s.track,
		BaseContext: func(ln net.Listener) context.Context {
			return context.WithValue(requests, onLoopback{}, door.IsLoopback(ln.Addr()))
		},
	}
	s.http.RegisterOnShutdown(s.closeSilent)
	return s
}

// Serve answers requests from ln, and returns nil after Shutdown.
func (s *Server) Serve(ln net.Listener) error {
	if err := s.http.Serve(ln); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Shutdown ends the feeds, answers the other requests in hand and closes every
// connection. If ctx ends first, it closes them at once.
func (s *Server) Shutdown(ctx context.Context) error {
	s.endRequests(errShutdown)
	err := s.http.Shutdown(ctx)
	if err != nil {
		s.http.Close()
	}
	s.conns.Wait()
	return err
}

// track counts connections, since http.Server.Close leaves handlers running.
func (s *Server) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.conns.Add(1)
		s.silent.Store(conn, nil)
	case http.StateActive:
		s.silent.Delete(conn)
	case http.StateClosed, http.StateHijacked:
		s.silent.Delete(conn)
		s.conns.Done()
	}
}

// closeSilent spares Shutdown the seconds that it would give each of these.
func (s *Server) closeSilent() {
	for conn := range s.silent.Range {
		conn.(net.Conn).Close()
	}
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", s.health)
	mux.HandleFunc("GET /api/status", s.status)
	mux.HandleFunc("POST "+messagesPath, s.publish)
	mux.HandleFunc("GET "+messagesPath, s.follow)
	mux.HandleFunc("GET "+topicsPath, s.topics)
	mux.Handle("GET "+clusterPath, s.clusterHandler(nil))
	mux.Handle("PUT "+nodesPath+"{node}", s.clusterHandler(addNode))
	mux.Handle("DELETE "+nodesPath+"{node}", s.clusterHandler(removeNode))
	mux.Handle("PUT "+nodesPath+"{node}"+drainPath, s.clusterHandler(drainNode))
	mux.Handle("DELETE "+nodesPath+"{node}"+drainPath, s.clusterHandler(drainNode))
	for path, handler := range s.opts.Upgrades {
		mux.Handle("GET "+path, handler)
	}
	if s.opts.Monitoring != nil {
		mux.Handle("GET /{endpoint}", s.opts.Monitoring)
	}
	if s.opts.Profiling {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
		mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}
	return mux
}

func refuseWebPages(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if err := door.CheckBrowser(r.Host, r.Header.Get("Origin"), r.Context().Value(onLoopback{}).(bool)); err != nil {
			refuse(w, http.StatusForbidden, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// health answers in the shape of nats-server's /healthz.
func (s *Server) health(w http.ResponseWriter, r *http.Request) {
	if err := s.opts.Health(); err != nil {
		answer(w, http.StatusServiceUnavailable, map[string]string{"status": "unavailable", "error": err.Error()})
		return
	}
	if s.opts.Monitoring != nil {
		s.opts.Monitoring.ServeHTTP(w, r)
		return
	}
	answer(w, http.StatusOK, map[string]string{"status": "ok"})
}

func (s *Server) status(w http.ResponseWriter, _ *http.Request) {
	stats := s.opts.Broker.Stats()
	answer(w, http.StatusOK, Status{
		Version: s.opts.Version, Topics: stats.Topics, Checkpoints: stats.Checkpoints, Syncs: stats.Syncs, HeapBytes: heapBytes(),
	})
}

// heapBytes does not stop the world, as runtime.ReadMemStats would, so it can be polled.
func heapBytes() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the client has gone.
}

func refuse(w http.ResponseWriter, status int, err error) { answer(w, status, failure{err.Error()}) }
