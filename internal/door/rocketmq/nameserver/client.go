package nameserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"example.com/tribus/internal/door/rocketmq/remoting"
)

// callTimeout bounds connecting to a NameServer, and each request.
const callTimeout = 5 * time.Second

// DialFunc is net.Dialer's DialContext.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// client asks one NameServer one thing at a time. It reads all the while, so that it notices a restart.
type client struct {
	conn    net.Conn
	opaque  int32
	answers chan *remoting.Command
	closed  chan struct{}
}

func dial(ctx context.Context, with DialFunc, address string) (*client, error) {
	if with == nil {
		with = new(net.Dialer).DialContext
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, err := with(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := &client{conn: conn, answers: make(chan *remoting.Command, 1), closed: make(chan struct{})}
	go c.read()
	return c, nil
}

func (c *client) read() {
	defer close(c.closed)
	// However it ends, the caller's remedy is to dial again.
	_ = remoting.ReadFrames(context.Background(), c.conn, remoting.IdleTimeout, func(cmd *remoting.Command) error {
		if !cmd.IsResponse() {
			return nil
		}
		select {
		case c.answers <- cmd.Clone():
			return nil
		default:
			return errors.New("an answer to no request")
		}
	}, func() error { return nil })
}

// call returns an answer whose code is Success. After an error, the client is of no more use.
func (c *client) call(ctx context.Context, request remoting.Packet) (remoting.Packet, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	c.opaque++
	_ = c.conn.SetWriteDeadline(time.Now().Add(callTimeout))
	if _, err := c.conn.Write(request.Append(nil, remoting.Header{Opaque: c.opaque})); err != nil {
		return remoting.Packet{}, err
	}
	select {
	case answer := <-c.answers:
		if answer.Code != remoting.Success || answer.Opaque != c.opaque {
			return remoting.Packet{}, fmt.Errorf("it answered request %d with code %d: %.512q", request.Code, answer.Code, answer.Remark)
		}
		return answer.Packet(), nil
	case <-c.closed:
		return remoting.Packet{}, errors.New("it closed the connection")
	case <-ctx.Done():
		return remoting.Packet{}, fmt.Errorf("it did not answer request %d: %w", request.Code, ctx.Err())
	}
}

func (c *client) isClosed() bool {
	select {
	case <-c.closed:
		return true
	default:
		return false
	}
}

func (c *client) close() {
	_ = c.conn.Close()
	<-c.closed
}
