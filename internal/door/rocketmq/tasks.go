package rocketmq

import (
	"context"
	"sync"
	"sync/atomic"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

const (
	maxTasksPerConn     = 1 << 12
	maxTaskBytesPerConn = 2 * remoting.MaxFrameBytes
	maxTasks            = 1 << 15
	// assuredTasks is what a connection may run however many the others do.
	assuredTasks = 1 << 6
)

// tasks are one connection's requests that each have a goroutine, because they wait for the disk, for
// a message or for another client.
type tasks struct {
	conn *conn
	// ctx ends with the connection.
	ctx          context.Context
	cancel       context.CancelFunc
	running      sync.WaitGroup
	count, bytes atomic.Int64
	// writing lets one answer at a time wait for room, so that many cannot overflow the outbox together.
	writing sync.Mutex
	// unsent is the size of the answers that wait.
	unsent atomic.Int64
}

type task func(context.Context, *remoting.Command) (remoting.Packet, error)

func newTasks(c *conn) *tasks {
	ctx, cancel := context.WithCancel(context.Background())
	return &tasks{conn: c, ctx: ctx, cancel: cancel}
}

// start answers a copy of cmd with what run returns. It refuses rather than waits, since a task may
// need a response that this connection has yet to read.
func (ts *tasks) start(cmd *remoting.Command, run task) error {
	bytes := int64(cmd.Bytes())
	if count := ts.count.Load(); count >= maxTasksPerConn || ts.bytes.Load()+bytes > maxTaskBytesPerConn ||
		count >= assuredTasks && ts.conn.server.openTasks.Load() >= maxTasks {
		return model.Refuse(remoting.SystemError, "too many pops, replies and admin requests are under way: at most %d or %d MiB on a connection, and %d in all",
			maxTasksPerConn, maxTaskBytesPerConn>>20, maxTasks)
	}
	ts.account(1, bytes)
	cmd = cmd.Clone()
	ts.running.Go(func() {
		// A client that has its answer may use the place again at once.
		release := sync.OnceFunc(func() { ts.account(-1, -bytes) })
		header := cmd.Header
		answer, err := run(ts.ctx, cmd)
		if err == nil && !header.IsOneWay() {
			err = ts.write(answer.Append(nil, header.Response(answer.Code)), release)
		}
		if release(); err != nil {
			ts.conn.answerError(header, err)
		}
	})
	return nil
}

func (ts *tasks) account(count, bytes int64) {
	ts.count.Add(count)
	ts.bytes.Add(bytes)
	ts.conn.server.openTasks.Add(count)
}

// write calls release once the frame has room, and before the client can see it.
func (ts *tasks) write(frame []byte, release func()) error {
	if len(frame) > remoting.MaxFrameBytes {
		return model.Refuse(remoting.SystemError, "the answer has %d bytes, too many for a frame", len(frame))
	}
	if ts.unsent.Add(int64(len(frame))) > maxTaskBytesPerConn {
		ts.unsent.Add(-int64(len(frame)))
		return model.Refuse(remoting.SystemError, "the answer was dropped, as the client has yet to read %d MiB of others", maxTaskBytesPerConn>>20)
	}
	ts.writing.Lock()
	defer ts.writing.Unlock()
	ts.conn.awaitRoom(ts.ctx.Done())
	ts.unsent.Add(-int64(len(frame)))
	release()
	ts.conn.write(frame)
	return nil
}

func (ts *tasks) close() {
	ts.cancel()
	ts.running.Wait()
}
