// Package nameserver is RocketMQ's NameServer: it tells clients which broker
// serves a topic, and with how many queues.
//
// A Server knows the broker in its own process, if there is one (local.go), and
// those that have registered with it (fleet.go). It knows nothing of other
// NameServers. A Registrar is the other side: it registers the local broker
// with them.
package nameserver

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/door"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// flushBytes bounds the answers that a connection gathers before writing.
const flushBytes = 64 << 10

// Options configure a Server.
type Options struct {
	// Local is nil for a NameServer that runs alone.
	Local *Local
	// KV holds the keys and values that admin tools put. It defaults to a table in memory.
	KV *model.Table[string]
	// Logger defaults to one that discards.
	Logger *slog.Logger
	// IdleTimeout closes a connection that has sent nothing, or taken no
	// answer, for this long. It defaults to remoting.IdleTimeout.
	IdleTimeout time.Duration
}

// Server answers route requests.
type Server struct {
	local      *Local
	localWiped atomic.Bool
	fleet      fleet
	kv         *model.Table[string]

	logger      *slog.Logger
	idleTimeout time.Duration
	acceptor    *door.Acceptor
	stopping    context.Context
	stop        context.CancelFunc
}

// New returns a Server that is ready to Serve.
func New(opts Options) *Server {
	s := &Server{
		local:       opts.Local,
		kv:          cmp.Or(opts.KV, model.NewTable[string]("key")),
		logger:      cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
		idleTimeout: cmp.Or(opts.IdleTimeout, remoting.IdleTimeout),
	}
	s.fleet.logger, s.fleet.byName = s.logger, map[string]*replicaSet{}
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

// serveConn writes from the reading goroutine: no answer waits for another
// client, so one that stops reading holds up only itself.
func (s *Server) serveConn(conn net.Conn) {
	session := &session{reached: remoting.AddrPort(conn.LocalAddr()).Addr(), client: conn.RemoteAddr().String()}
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
		if out = s.answer(out, &request{cmd, session}); len(out) >= flushBytes {
			return flush()
		}
		return nil
	}, flush)
	s.logger.Debug("NameServer connection closed", "client", session.client, "reason", err)
	if session.registered {
		s.fleet.drop("its connection closed", func(_ *replicaSet, r *replica) bool { return r.session == session })
	}
}
