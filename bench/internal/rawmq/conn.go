// Package rawmq is a lean client of RocketMQ's remoting protocol, with binary headers. It shares no code
// with the server that it measures.
package rawmq

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"time"
)

// Patience is how long a server may be silent before a run fails.
const Patience = 40 * time.Second

// Conn is a connection to a broker or NameServer, for one goroutine.
type Conn struct {
	socket net.Conn
	in     *bufio.Reader
	out    []byte
	frame  []byte
	opaque int32
	answer Answer
}

// Dial connects. The connection closes when ctx ends.
func Dial(ctx context.Context, addr string) (*Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	return &Conn{socket: socket, in: bufio.NewReaderSize(socket, 64<<10)}, nil
}

// Queue adds a request to those that Next will write, and returns the number that its answer will carry.
func (c *Conn) Queue(code Code, fields Fields, body []byte) int32 {
	c.opaque++
	c.out = appendRequest(c.out, code, c.opaque, fields, body)
	return c.opaque
}

// Next returns the next answer, which is valid until the next call. It writes the queued requests only when
// it would have to wait, so those that one read gave rise to go out together.
func (c *Conn) Next() (*Answer, error) {
	for {
		if err := c.flushUnlessBuffered(); err != nil {
			return nil, err
		}
		length, err := c.in.Peek(4)
		if err != nil {
			return nil, err
		}
		size := 4 + int(binary.BigEndian.Uint32(length))
		c.frame = slices.Grow(c.frame[:0], size)[:size]
		if _, err := io.ReadFull(c.in, c.frame); err != nil {
			return nil, err
		}
		if isAnswer, err := c.answer.decode(c.frame); isAnswer || err != nil {
			return &c.answer, err
		}
	}
}

func (c *Conn) flushUnlessBuffered() error {
	if c.in.Buffered() > 0 {
		return nil
	}
	if err := c.socket.SetDeadline(time.Now().Add(Patience)); err != nil || len(c.out) == 0 {
		return err
	}
	_, err := c.socket.Write(c.out)
	c.out = c.out[:0]
	return err
}

// Call makes a request while no other is under way, and fails unless it succeeds.
func (c *Conn) Call(code Code, fields Fields, body []byte) (*Answer, error) {
	c.Queue(code, fields, body)
	answer, err := c.Next()
	if err == nil {
		err = answer.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("request %d: %w", code, err)
	}
	return answer, nil
}

// Route fails unless a NameServer has a route for the topic.
func Route(ctx context.Context, nameServer, topic string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c, err := Dial(ctx, nameServer)
	if err == nil {
		_, err = c.Call(GetRoute, Fields{}.Text("topic", topic), nil)
	}
	return err
}
