package dapr

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"example.com/tribus/internal/door"
)

const (
	// transferTimeout bounds reading one request and writing one answer.
	transferTimeout = time.Minute
	// idleTimeout is far above what clients keep a connection for, since closing
	// one that a client is about to use fails its publish.
	idleTimeout   = time.Hour
	lingerTimeout = 2 * time.Second
	watchInterval = 100 * time.Millisecond
)

// connectionHandler returns what serves HTTP on one connection.
func (s *Server) connectionHandler() func(net.Conn) {
	server := &fasthttp.Server{
		Handler: s.handle,
		ConnState: func(nc net.Conn, state fasthttp.ConnState) {
			if state == fasthttp.StateActive || state == fasthttp.StateIdle {
				nc.(*conn).busy.Store(state == fasthttp.StateActive)
			}
		},
		Logger:         slog.NewLogLogger(s.opts.Logger.Handler(), slog.LevelDebug),
		ReadBufferSize: s.opts.MaxHeaderBytes,
		ReadTimeout:    transferTimeout,
		WriteTimeout:   transferTimeout,
		IdleTimeout:    idleTimeout,
		// Handlers read the body themselves, so that none is held for a caller
		// who is refused, and one over the limit gets Dapr's error.
		StreamRequestBody:            true,
		DisablePreParseMultipartForm: true,
		NoDefaultServerHeader:        true,
		NoDefaultContentType:         true,
		NoDefaultDate:                true,
	}
	return func(c net.Conn) {
		s.conns.open.Store(c, nil)
		defer s.conns.open.Delete(c)
		// fasthttp has answered whatever a client can be told.
		_ = server.ServeConn(c)
	}
}

// A listener accepts *conn values.
type listener struct {
	net.Listener
	draining *atomic.Bool
	public   bool
}

func (l listener) Accept() (net.Conn, error) {
	nc, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &conn{Conn: nc, loopback: door.IsLoopback(l.Addr()), public: l.public, draining: l.draining}, nil
}

// A conn is a caller's connection.
type conn struct {
	net.Conn
	loopback, public bool // of the listener
	draining         *atomic.Bool
	busy             atomic.Bool // from a request's first byte to the end of its answer
	early            []byte      // what watch read of the next request
}

// Read reports the end of the stream instead of waiting for another request
// during shutdown. fasthttp sets its deadline before it reads, so either this
// sees draining, or drain's deadline is the later one and interrupts the read.
func (c *conn) Read(p []byte) (int, error) {
	if c.isDrained() {
		return 0, io.EOF
	}
	if len(c.early) > 0 {
		n := copy(p, c.early)
		c.early = c.early[n:]
		return n, nil
	}
	n, err := c.Conn.Read(p)
	if err != nil && c.isDrained() {
		err = io.EOF
	}
	return n, err
}

// watch returns a context that ends if the caller hangs up, which fasthttp does
// not notice. Call it once the request has been read, and stop before answering.
func (c *conn) watch(parent context.Context) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancel(parent)
	done := make(chan struct{})
	watcher := time.AfterFunc(watchInterval, func() {
		defer close(done)
		for ctx.Err() == nil && len(c.early) == 0 {
			var next [1]byte
			_ = c.SetReadDeadline(time.Now().Add(watchInterval))
			n, err := c.Conn.Read(next[:])
			if c.early = next[:n]; err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
				cancel()
			}
		}
	})
	return ctx, func() {
		if cancel(); !watcher.Stop() {
			_ = c.SetReadDeadline(time.Unix(1, 0)) // or the answer would wait out the interval
			<-done
		}
	}
}

func (c *conn) isDrained() bool { return c.draining.Load() && !c.busy.Load() }

// Close lets the client finish sending a request that was refused half read.
// Closing on unread bytes resets the connection, and loses the answer.
func (c *conn) Close() error {
	if tcp, ok := c.Conn.(interface{ CloseWrite() error }); ok && c.busy.Load() && !c.draining.Load() {
		_ = tcp.CloseWrite()
		_ = c.SetReadDeadline(time.Now().Add(lingerTimeout))
		_, _ = io.Copy(io.Discard, c.Conn)
	}
	return c.Conn.Close()
}

// connections is the set of open connections.
type connections struct {
	open     sync.Map // of *conn
	draining atomic.Bool
}

// drain ends each connection as soon as it is between requests.
func (cs *connections) drain() {
	cs.draining.Store(true)
	for key := range cs.open.Range {
		if c := key.(*conn); !c.busy.Load() {
			_ = c.SetReadDeadline(time.Unix(1, 0))
		}
	}
}
