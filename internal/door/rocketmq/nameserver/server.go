// Package nameserver is RocketMQ's NameServer: it tells clients which broker
// serves a topic, and with how many queues.
package nameserver

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"time"

	"example.com/tribus/internal/door"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// flushBytes bounds the answers that a connection gathers before writing.
const flushBytes = 64 << 10

// Options configure a Server.
type Options struct {
	Routes RouteSource
	// Logger defaults to one that discards.
	Logger *slog.Logger
	// IdleTimeout closes a connection that has sent nothing, or taken no
	// answer, for this long. It defaults to remoting.IdleTimeout.
	IdleTimeout time.Duration
}

// Server answers route requests. It holds no state of its own.
type Server struct {
	routes      RouteSource
	logger      *slog.Logger
	idleTimeout time.Duration
	acceptor    *door.Acceptor
	stopping    context.Context
	stop        context.CancelFunc
}

// New returns a Server that is ready to Serve.
func New(opts Options) *Server {
	s := &Server{
		routes:      opts.Routes,
		logger:      cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
		idleTimeout: cmp.Or(opts.IdleTimeout, remoting.IdleTimeout),
	}
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.acceptor = door.NewAcceptor(s.logger, s.serveConn)
	return s
}

// Serve accepts clients from ln. It returns nil after Shutdown.
func (s *Server) Serve(ln net.Listener) error { return s.acceptor.Serve(ln) }

// Shutdown stops accepting, answers the requests already read and closes every
// connection. If ctx ends first, it closes them at once.
func (s *Server) Shutdown(ctx context.Context) error {
	s.acceptor.StopAccepting()
	s.stop()
	s.acceptor.InterruptReads()
	return s.acceptor.Wait(ctx)
}

// serveConn writes from the reading goroutine: no answer waits for anything,
// so a client that stops reading holds up only itself.
func (s *Server) serveConn(conn net.Conn) {
	reached := remoting.AddrPort(conn.LocalAddr()).Addr()
	var out []byte
	flush := func() error {
		if len(out) == 0 {
			return nil
		}
		_ = conn.SetWriteDeadline(time.Now().Add(s.idleTimeout))
		_, err := conn.Write(out)
		out = nil
		return err
	}
	err := remoting.ReadRequests(s.stopping, conn, s.idleTimeout, func(cmd *remoting.Command) error {
		if out = s.answer(out, cmd, reached); len(out) >= flushBytes {
			return flush()
		}
		return nil
	}, flush)
	s.logger.Debug("NameServer connection closed", "client", conn.RemoteAddr().String(), "reason", err)
}
