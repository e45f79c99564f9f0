package rocketmq

import (
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/door/outbox"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

const (
	// maxPendingBytes holds the largest frame on top of the backlog at which
	// pulls start to wait.
	maxPendingBytes = 2 * remoting.MaxFrameBytes
	// writeDeadline is as long as a client waits for any answer.
	writeDeadline = 30 * time.Second
	// warnInterval spaces a connection's warnings, since clients retry for ever.
	warnInterval = time.Minute
)

// conn is one client's connection.
type conn struct {
	server              *Server
	logger              *slog.Logger
	out                 *outbox.Outbox
	bornHost, storeHost netip.AddrPort
	pulls               *puller
	commits             *committer
	warnedAt            atomic.Int64 // Unix nanoseconds

	// Owned by the reading goroutine.
	sendTopic string // the last valid name sent to
}

func (s *Server) serveConn(socket net.Conn) {
	c := &conn{
		server:    s,
		logger:    s.logger.With("client", socket.RemoteAddr().String()),
		bornHost:  remoting.AddrPort(socket.RemoteAddr()),
		storeHost: s.storeHost(remoting.AddrPort(socket.LocalAddr()).Addr()),
		out: outbox.New(socket, outbox.Limits{
			MaxPendingBytes: maxPendingBytes,
			WriteDeadline:   min(writeDeadline, s.idleTimeout),
		}),
	}
	c.pulls, c.commits = newPuller(c), newCommitter(c)

	readErr := remoting.ReadRequests(s.stopping, socket, s.idleTimeout, c.handle, c.flush)

	// The client's last offsets are stored before anyone is told to take over.
	c.commits.settle()
	if s.stopping.Err() == nil {
		s.members.leaveAll(c)
	} else {
		s.members.forget(c)
	}
	c.pulls.close()

	switch writeErr := c.out.Close(); {
	case errors.Is(writeErr, outbox.ErrOverflow), errors.Is(writeErr, outbox.ErrWriteDeadline):
		c.logger.Warn("disconnected a RocketMQ client that stopped reading", "reason", writeErr)
	case errors.Is(readErr, remoting.ErrMalformed):
		c.logger.Warn("disconnected a RocketMQ client", "reason", readErr)
	default:
		c.logger.Debug("RocketMQ connection closed", "reason", readErr)
	}
}

// handle serves one request. A refusal never ends the connection.
func (c *conn) handle(cmd *remoting.Command) error {
	if err := c.dispatch(cmd); err != nil {
		c.answerError(cmd.Header, err)
	}
	return nil
}

func (c *conn) flush() error {
	c.commits.submit()
	return nil
}

// dispatch runs a request's handler, which either returns an error or sees to
// the answer.
func (c *conn) dispatch(cmd *remoting.Command) error {
	switch cmd.Code {
	case remoting.SendMessage, remoting.SendMessageV2, remoting.SendBatchMessage:
		c.send(cmd)
		return nil
	case remoting.PullMessage, remoting.LitePullMessage:
		return c.pull(cmd)
	case remoting.UpdateConsumerOffset:
		return c.updateOffset(cmd)
	case remoting.QueryConsumerOffset:
		return c.queryOffset(cmd)
	case remoting.SearchOffsetByTimestamp:
		return c.searchOffset(cmd)
	case remoting.GetMinOffset, remoting.GetMaxOffset:
		return c.queueBound(cmd)
	case remoting.GetEarliestMsgStoreTime:
		return c.earliestStoreTime(cmd)
	case remoting.HeartBeat:
		return c.heartbeat(cmd)
	case remoting.UnregisterClient:
		return c.unregister(cmd)
	case remoting.CheckClientConfig:
		return c.checkClientConfig(cmd)
	case remoting.GetConsumerListByGroup:
		return c.listMembers(cmd)
	default:
		return refuse(remoting.RequestCodeNotSupported, "%s", remoting.UnsupportedRemark(cmd.Code))
	}
}

// warn logs a refusal, because clients hide many: a Go consumer that is refused
// a queue lock just sits idle.
func (c *conn) warn(request remoting.Code, err error) {
	now := time.Now()
	if codeOf(err) == remoting.QueryNotFound || now.Sub(time.Unix(0, c.warnedAt.Load())) < warnInterval {
		return
	}
	c.warnedAt.Store(now.UnixNano())
	c.logger.Warn("refused a RocketMQ request", "request", int(request), "reason", err)
}

func (c *conn) write(frames []byte) {
	if len(frames) > 0 {
		c.out.Send(frames)
	}
}

func (c *conn) answer(request remoting.Header, body []byte) {
	c.write(remoting.AppendResponse(nil, request, remoting.Success, "", body))
}

func (c *conn) answerError(request remoting.Header, err error) {
	c.warn(request.Code, err)
	c.write(appendError(nil, request, err))
}

func (c *conn) answerInt(request remoting.Header, name string, value int64) {
	if !request.IsOneWay() {
		f := remoting.StartFrame(nil, request.Response(remoting.Success), "")
		f.Int(name, value)
		c.write(f.Finish(nil))
	}
}
