package rawnats

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"time"
)

const (
	// readBufferBytes leaves room to read after the largest incomplete frame.
	readBufferBytes = 256 << 10

	// Patience is how long a server may be silent before a run fails.
	Patience = 30 * time.Second

	connect = `CONNECT {"verbose":false,"pedantic":false,"protocol":1,"headers":true,"no_responders":true,"lang":"go"}` + "\r\n"
)

// Conn is a connection to a NATS server. One goroutine may read while others Write.
type Conn struct {
	socket net.Conn
	buf    []byte
	unread []byte // the part of buf that is still to be parsed
	msg    Msg
	pongs  int
}

// Dial connects and subscribes to subjects. When it returns, the server has
// registered them. The connection closes when ctx ends.
func Dial(ctx context.Context, addr string, subjects ...string) (*Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	c := &Conn{socket: socket, buf: make([]byte, readBufferBytes)}

	hello := []byte(connect)
	for i, subject := range subjects {
		hello = fmt.Appendf(hello, "SUB %s %d\r\n", subject, i+1)
	}
	if err := c.Write(append(hello, "PING\r\n"...)); err != nil {
		return nil, err
	}
	for c.pongs == 0 {
		if err := c.Read(unexpected); err != nil {
			return nil, fmt.Errorf("handshake: %w", err)
		}
	}
	return c, nil
}

// Write sends whole frames. Concurrent writes do not interleave.
func (c *Conn) Write(frames []byte) error {
	if err := c.socket.SetWriteDeadline(time.Now().Add(Patience)); err != nil {
		return err
	}
	_, err := c.socket.Write(frames)
	return err
}

// Read reads from the socket once, answers PINGs, and calls handle for each
// delivery that is now complete, if any. A Msg is valid only during the call.
func (c *Conn) Read(handle func(*Msg) error) error {
	return c.read(time.Now().Add(Patience), handle)
}

// Await reads until a delivery has arrived.
func (c *Conn) Await(handle func(*Msg) error) error {
	for arrived := false; !arrived; {
		if err := c.Read(func(m *Msg) error { arrived = true; return handle(m) }); err != nil {
			return err
		}
	}
	return nil
}

// KeepAlive answers PINGs on a connection that expects no deliveries, and
// returns why the connection ended.
func (c *Conn) KeepAlive() error {
	for {
		if err := c.read(time.Time{}, unexpected); err != nil {
			return err
		}
	}
}

func (c *Conn) read(deadline time.Time, handle func(*Msg) error) error {
	if err := c.socket.SetReadDeadline(deadline); err != nil {
		return err
	}
	kept := copy(c.buf, c.unread)
	got, err := c.socket.Read(c.buf[kept:])
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("server closed the connection: %w", err)
	} else if err != nil {
		return err
	}
	for unread := c.buf[:kept+got]; ; {
		verb, length, err := parse(unread, &c.msg)
		if length == 0 {
			c.unread = unread
			return err
		}
		unread = unread[length:]
		switch verb {
		case verbMsg:
			err = handle(&c.msg)
		case verbPing:
			err = c.Write([]byte("PONG\r\n"))
		case verbPong:
			c.pongs++
		case verbInfo:
		}
		if err != nil {
			return err
		}
	}
}

func unexpected(m *Msg) error {
	return fmt.Errorf("unexpected message on %q", m.Subject)
}

// AppendPub appends a PUB frame. The reply may be empty.
func AppendPub(dst, subject, reply, body []byte) []byte {
	dst = append(append(append(dst, "PUB "...), subject...), ' ')
	if len(reply) > 0 {
		dst = append(append(dst, reply...), ' ')
	}
	dst = append(strconv.AppendInt(dst, int64(len(body)), 10), "\r\n"...)
	return append(append(dst, body...), "\r\n"...)
}
