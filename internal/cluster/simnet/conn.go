package simnet

import (
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"time"
)

// conn is one end of a connection. Its writes never wait.
type conn struct {
	host   *Host
	peer   *conn
	dialed bool
	woken  chan struct{}

	inbound  []packet
	deadline time.Time
	failure  error
}

// A packet with nil data is the end of the stream.
type packet struct {
	data []byte
	due  time.Time
}

var errReset = errors.New("connection reset")

func newConn(h *Host) *conn { return &conn{host: h, woken: make(chan struct{}, 1)} }

func (c *conn) wake() {
	select {
	case c.woken <- struct{}{}:
	default:
	}
}

func (c *conn) reset() {
	if c.failure == nil {
		c.failure, c.inbound = errReset, nil
	}
	c.wake()
}

func (c *conn) send(data []byte) {
	if delay := c.host.network.routes[route{c.host.name, c.peer.host.name}].delay; !c.host.dead && c.peer.failure == nil {
		c.peer.inbound = append(c.peer.inbound, packet{data, time.Now().Add(delay)})
		c.peer.wake()
	}
}

func (c *conn) Write(data []byte) (int, error) {
	c.host.network.mu.Lock()
	defer c.host.network.mu.Unlock()
	if c.failure != nil {
		return 0, c.failure
	}
	if len(data) > 0 {
		c.send(slices.Clone(data))
	}
	return len(data), nil
}

func (c *conn) Read(into []byte) (int, error) {
	for {
		n, until, err := c.tryRead(into)
		if n > 0 || err != nil || len(into) == 0 {
			return n, err
		}
		if until.IsZero() {
			<-c.woken
			continue
		}
		timer := time.AfterFunc(time.Until(until), c.wake)
		<-c.woken
		timer.Stop()
	}
}

// tryRead returns, if there is nothing to read, when to look again unless woken.
func (c *conn) tryRead(into []byte) (n int, until time.Time, err error) {
	network, now := c.host.network, time.Now()
	network.mu.Lock()
	defer network.mu.Unlock()
	switch {
	case c.failure != nil:
		return 0, until, c.failure
	case !c.deadline.IsZero() && !now.Before(c.deadline):
		return 0, until, os.ErrDeadlineExceeded
	case len(c.inbound) == 0 || network.routes[route{c.peer.host.name, c.host.name}].cut:
		return 0, c.deadline, nil
	}
	p := &c.inbound[0]
	switch {
	case now.Before(p.due):
		return 0, p.due, nil
	case p.data == nil:
		return 0, until, io.EOF
	}
	n = copy(into, p.data)
	if p.data = p.data[n:]; len(p.data) == 0 {
		c.inbound = c.inbound[1:]
	}
	return n, until, nil
}

func (c *conn) Close() error {
	c.host.network.mu.Lock()
	defer c.host.network.mu.Unlock()
	if c.failure == nil {
		c.send(nil)
	}
	c.failure = net.ErrClosed
	delete(c.host.network.conns, c)
	c.wake()
	return nil
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.host.network.mu.Lock()
	defer c.host.network.mu.Unlock()
	c.deadline = t
	c.wake()
	return nil
}

func (c *conn) SetDeadline(t time.Time) error    { return c.SetReadDeadline(t) }
func (c *conn) SetWriteDeadline(time.Time) error { return nil }
func (c *conn) LocalAddr() net.Addr              { return c.host.Addr() }
func (c *conn) RemoteAddr() net.Addr             { return c.peer.host.Addr() }
