package rocketmqclient

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"sync"
	"time"

	"example.com/tribus/internal/door/rocketmq/remoting"
)

// A connection carries many requests at once. One goroutine dials it and then reads.
type connection struct {
	hangUp context.CancelFunc
	// conn is set before ready is closed, and err before done is.
	ready, done chan struct{}
	conn        net.Conn
	err         error

	writing sync.Mutex

	mu      sync.Mutex
	opaque  int32
	waiting map[int32]chan *remoting.Command
}

func dial(address string, secure *tls.Config, onRequest func(string, *remoting.Command)) *connection {
	ctx, hangUp := context.WithCancel(context.Background())
	c := &connection{hangUp: hangUp, ready: make(chan struct{}), done: make(chan struct{}), waiting: make(map[int32]chan *remoting.Command)}
	plain := &net.Dialer{Timeout: callTimeout}
	open := plain.DialContext
	if secure != nil {
		open = (&tls.Dialer{NetDialer: plain, Config: secure}).DialContext
	}
	go func() {
		defer close(c.done)
		defer hangUp()
		if c.conn, c.err = open(ctx, "tcp", address); c.err != nil {
			return
		}
		context.AfterFunc(ctx, func() { _ = c.conn.Close() })
		close(c.ready)
		err := remoting.ReadFrames(ctx, c.conn, remoting.IdleTimeout, func(cmd *remoting.Command) error {
			switch {
			case cmd.IsResponse():
				c.answer(cmd)
			case !cmd.IsOneWay():
				return c.write(remoting.AppendResponse(nil, cmd.Header, remoting.RequestCodeNotSupported, remoting.UnsupportedRemark(cmd.Code), nil))
			case onRequest != nil:
				onRequest(address, cmd)
			}
			return nil
		}, func() error { return nil })
		c.err = fmt.Errorf("the connection ended: %w", err)
	}()
	return c
}

func (c *connection) await(ctx context.Context) error {
	select {
	case <-c.ready:
		return nil
	case <-c.done:
		return c.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *connection) call(ctx context.Context, p remoting.Packet) (*remoting.Command, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	answered := make(chan *remoting.Command, 1)
	c.mu.Lock()
	c.opaque++
	opaque := c.opaque
	c.waiting[opaque] = answered
	c.mu.Unlock()
	defer c.forget(opaque)

	if err := c.write(p.Append(nil, remoting.Header{Opaque: opaque, Serialization: remoting.Binary})); err != nil {
		return nil, err
	}
	select {
	case answer := <-answered:
		return answer, nil
	case <-c.done:
		return nil, c.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *connection) write(frame []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = c.conn.SetWriteDeadline(time.Now().Add(callTimeout))
	_, err := c.conn.Write(frame)
	if err != nil {
		// Part of the frame may have left.
		c.hangUp()
	}
	return err
}

func (c *connection) forget(opaque int32) chan *remoting.Command {
	c.mu.Lock()
	defer c.mu.Unlock()
	answered := c.waiting[opaque]
	delete(c.waiting, opaque)
	return answered
}

func (c *connection) answer(cmd *remoting.Command) {
	if answered := c.forget(cmd.Opaque); answered != nil {
		answered <- cmd.Clone()
	}
}

func (c *connection) ended() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

func (c *connection) close() {
	c.hangUp()
	<-c.done
}
