// Package remotingtest drives a remoting server with raw frames.
package remotingtest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"testing"
	"time"

	"example.com/tribus/internal/door/rocketmq/remoting"
)

// Patience is how long a test waits for something that must happen.
const Patience = 30 * time.Second

// Server is either of the RocketMQ servers.
type Server interface {
	Serve(net.Listener) error
	Shutdown(context.Context) error
}

// Listen listens on a free loopback port.
func Listen(t testing.TB) net.Listener {
	t.Helper()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return ln
}

// Serve runs s on ln until the test ends, and returns the address.
func Serve(t testing.TB, s Server, ln net.Listener) string {
	served := make(chan error, 1)
	go func() { served <- s.Serve(ln) }()
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), Patience)
		defer cancel()
		if err := errors.Join(s.Shutdown(ctx), <-served); err != nil {
			t.Error(err)
		}
	})
	return ln.Addr().String()
}

// Fields are a request's fields, each written as fmt.Sprint would.
type Fields map[string]any

// Frame is a received frame.
type Frame struct {
	remoting.Header
	Remark, Body string
	Fields       map[string]string
}

// Expect fails the test unless f has the code.
func (f Frame) Expect(t testing.TB, code remoting.Code) Frame {
	t.Helper()
	if f.Code != code {
		t.Fatalf("got code %d (%s), want %d", f.Code, f.Remark, code)
	}
	return f
}

// Client is a connection that fails its test on any error.
type Client struct {
	Conn          net.Conn
	Serialization remoting.Serialization
	// Flag is the flag of the requests that follow.
	Flag int32

	t        testing.TB
	reader   *remoting.Reader
	opaque   int32
	requests []Frame // from the server, set aside by Receive
}

// Dial connects until the test ends.
func Dial(t testing.TB, address string) *Client {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(Patience))
	return &Client{Conn: conn, t: t, reader: remoting.NewReader(conn)}
}

// Request encodes a request. Opaques count up from 1.
func (c *Client) Request(code remoting.Code, fields Fields, body string) []byte {
	c.opaque++
	f := remoting.StartFrame(nil, remoting.Header{Code: code, Opaque: c.opaque, Flag: c.Flag, Serialization: c.Serialization}, "")
	for name, value := range fields {
		f.Text(name, fmt.Sprint(value))
	}
	return f.Finish([]byte(body))
}

// Write sends bytes.
func (c *Client) Write(b []byte) {
	c.t.Helper()
	if _, err := c.Conn.Write(b); err != nil {
		c.t.Fatal(err)
	}
}

// Call sends a request, whose answer must be the next.
func (c *Client) Call(code remoting.Code, fields Fields, body string) Frame {
	c.t.Helper()
	c.Write(c.Request(code, fields, body))
	f := c.Receive()
	if f.Opaque != c.opaque {
		c.t.Fatalf("got the answer to request %d, not %d: code %d (%s)", f.Opaque, c.opaque, f.Code, f.Remark)
	}
	return f
}

// Receive returns the next response.
func (c *Client) Receive() Frame {
	c.t.Helper()
	for {
		f := c.next()
		if f.IsResponse() {
			return f
		}
		c.requests = append(c.requests, f)
	}
}

// TakeRequests returns the server's requests that arrived before the last
// response and have not been taken.
func (c *Client) TakeRequests() (requests []Frame) {
	requests, c.requests = c.requests, nil
	return requests
}

// AwaitRequest returns the next frame, which must be a request.
func (c *Client) AwaitRequest() Frame {
	c.t.Helper()
	f := c.next()
	if f.IsResponse() {
		c.t.Fatalf("got a response, code %d (%s)", f.Code, f.Remark)
	}
	return f
}

// ExpectClosed waits for the server to hang up, with no further frame.
func (c *Client) ExpectClosed() {
	c.t.Helper()
	if cmd, err := c.read(); cmd != nil || errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatalf("the connection is still open: got %+v, %v", cmd, err)
	}
}

func (c *Client) next() Frame {
	c.t.Helper()
	cmd, err := c.read()
	if err != nil {
		c.t.Fatal(err)
	}
	f := Frame{cmd.Header, string(cmd.Remark), string(cmd.Body), make(map[string]string)}
	for _, field := range cmd.Fields {
		f.Fields[string(field.Name)] = string(field.Value)
	}
	return f
}

func (c *Client) read() (*remoting.Command, error) {
	for {
		if cmd, err := c.reader.Next(); cmd != nil || err != nil {
			return cmd, err
		}
		if err := c.reader.Fill(); err != nil {
			return nil, err
		}
	}
}
