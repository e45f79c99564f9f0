package rocketmq

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/outbox"
	"example.com/tribus/internal/door/rocketmq/model"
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

// errClosing answers what was waiting when its connection ended. Told that nothing was found, a client
// would ask again at once and wait 30 seconds for a reply.
var errClosing = model.Refuse(remoting.ServiceNotAvailable, "the connection is closing")

// conn is one client's connection.
type conn struct {
	server              *Server
	logger              *slog.Logger
	out                 *outbox.Outbox
	bornHost, storeHost netip.AddrPort
	pulls               *puller
	commits             *committer
	tasks               *tasks
	calls               calls
	warnedAt            atomic.Int64 // Unix nanoseconds

	// Owned by the reading goroutine.
	sendTopic   string      // the last name sent to
	destination model.Topic // that topic, until the end of the read in hand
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
	c.pulls, c.commits, c.tasks = newPuller(c), newCommitter(c), newTasks(c)

	readErr := remoting.ReadFrames(s.stopping, socket, s.idleTimeout, c.handle, c.flush)

	// The client's last offsets are stored before anyone is told to take over.
	c.commits.settle()
	s.model.Producers.LeaveAll(c)
	if s.stopping.Err() == nil {
		s.model.Consumers.LeaveAll(c)
	} else {
		s.model.Consumers.Forget(c)
	}
	c.pulls.close()
	c.tasks.close()

	switch writeErr := c.out.Close(); {
	case errors.Is(writeErr, outbox.ErrOverflow), errors.Is(writeErr, outbox.ErrWriteDeadline):
		c.logger.Warn("disconnected a RocketMQ client that stopped reading", "reason", writeErr)
	case errors.Is(readErr, remoting.ErrMalformed):
		c.logger.Warn("disconnected a RocketMQ client", "reason", readErr)
	default:
		c.logger.Debug("RocketMQ connection closed", "reason", readErr)
	}
}

// handle serves one frame. A refusal never ends the connection.
func (c *conn) handle(cmd *remoting.Command) error {
	if cmd.IsResponse() {
		c.calls.deliver(cmd)
	} else if err := c.dispatch(cmd); err != nil {
		c.answerError(cmd.Header, err)
	}
	return nil
}

func (c *conn) flush() error {
	c.commits.submit()
	c.destination = model.Topic{}
	return nil
}

// dispatch runs a request's handler, which either returns an error or sees to
// the answer.
func (c *conn) dispatch(cmd *remoting.Command) error {
	switch cmd.Code {
	case remoting.SendMessage, remoting.SendMessageV2, remoting.SendBatchMessage:
		c.send(cmd)
		return nil
	case remoting.EndTransaction:
		return c.endTransaction(cmd)
	case remoting.RecallMessage:
		return c.tasks.start(cmd, c.recall)
	case remoting.SendReplyMessage, remoting.SendReplyMessageV2:
		return c.tasks.start(cmd, c.reply)
	case remoting.ConsumerSendMsgBack:
		return c.sendBack(cmd)
	case remoting.LockBatchMQ:
		return c.lockQueues(cmd)
	case remoting.UnlockBatchMQ:
		return c.unlockQueues(cmd)
	case remoting.QueryAssignment:
		return c.assign(cmd)
	case remoting.PopMessage:
		return c.tasks.start(cmd, c.pop)
	case remoting.AckMessage:
		return c.ack(cmd)
	case remoting.BatchAckMessage:
		return c.batchAck(cmd)
	case remoting.ChangeInvisibleTime:
		return c.tasks.start(cmd, c.changeInvisibleTime)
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
	}
	if admin := c.server.admin; admin != nil && admin.Handles(cmd.Code) {
		return c.tasks.start(cmd, func(ctx context.Context, cmd *remoting.Command) (remoting.Packet, error) {
			return admin.Answer(ctx, cmd, c.storeHost)
		})
	}
	return model.Refuse(remoting.RequestCodeNotSupported, "%s", remoting.UnsupportedRemark(cmd.Code))
}

// warn logs a refusal, because clients hide many: a consumer whose pulls are
// refused just sits idle.
func (c *conn) warn(request remoting.Code, err error) {
	now := time.Now()
	if isRoutine(request, err) || now.Sub(time.Unix(0, c.warnedAt.Load())) < warnInterval {
		return
	}
	c.warnedAt.Store(now.UnixNano())
	c.logger.Warn("refused a RocketMQ request", "request", int(request), "reason", err)
}

// isRoutine is true of the refusals that a healthy client meets.
func isRoutine(request remoting.Code, err error) bool {
	switch code := model.CodeOf(err); request {
	case remoting.EndTransaction:
		return errors.Is(err, broker.ErrNoMessage) // a question has crossed with the verdict
	case remoting.GetConsumerListByGroup:
		return code == remoting.SystemError // the first heartbeat has yet to come
	default:
		return code == remoting.QueryNotFound || code == remoting.SubscriptionNotLatest || errors.Is(err, errClosing)
	}
}

// awaitRoom paces what is written to the client, so that one which owns many full
// queues does not overflow its outbox. It returns false if it gave up.
func (c *conn) awaitRoom(giveUp <-chan struct{}) bool {
	if !c.out.Congested() {
		return true
	}
	room := make(chan struct{})
	defer c.out.NotifyRoom(func() { close(room) })()
	select {
	case <-room:
		return true
	case <-giveUp:
		return false
	}
}

func (c *conn) write(frames []byte) {
	if len(frames) > 0 {
		c.out.Send(frames)
	}
}

func (c *conn) answer(request remoting.Header, body []byte) {
	c.write(remoting.AppendResponse(nil, request, remoting.Success, "", body))
}

func (c *conn) answerJSON(request remoting.Header, value any) {
	body, _ := json.Marshal(value) // strings and numbers cannot fail
	c.answer(request, body)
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

func appendError(dst []byte, request remoting.Header, err error) []byte {
	return remoting.AppendResponse(dst, request, model.CodeOf(err), err.Error(), nil)
}
