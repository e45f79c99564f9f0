package peer

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"time"
)

const (
	// maxStrangers bounds the handshakes under way. One more ends the oldest,
	// so connections that say nothing cannot keep a node out.
	maxStrangers = 512
	acceptPause  = 50 * time.Millisecond
)

// Handle serves a service. Each connection gets its own goroutine, and is
// closed when handle returns.
func (n *Network) Handle(service string, handle func(from string, conn net.Conn)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.handlers[service] = handle
}

func (n *Network) handler(service string) func(string, net.Conn) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.handlers[service]
}

// Serve accepts other nodes' connections. It closes listener, and returns nil
// if the cause was Close.
func (n *Network) Serve(listener net.Listener) error {
	result := make(chan error, 1)
	if !n.spawn(func() { result <- n.accept(listener) }) {
		_ = listener.Close()
		return nil
	}
	return <-result
}

func (n *Network) accept(listener net.Listener) error {
	ctx, cancel := context.WithCancel(n.ctx)
	defer cancel()
	n.running.Go(func() {
		<-ctx.Done()
		_ = listener.Close()
	})
	for {
		raw, err := listener.Accept()
		switch {
		case err == nil:
			if c, err := n.adopt(raw, ""); err == nil {
				n.addStranger(c)
				n.running.Go(func() { n.serveConn(c) })
			}
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default: // out of descriptors, most likely
			n.complaints.log("cannot accept a connection", "", listener.Addr().String(), err)
			time.Sleep(acceptPause)
		}
	}
}

func (n *Network) addStranger(c *conn) {
	var oldest *conn
	n.mu.Lock()
	if n.strangers = append(n.strangers, c); len(n.strangers) > maxStrangers {
		oldest = n.strangers[0]
		n.strangers = slices.Delete(n.strangers, 0, 1)
	}
	n.mu.Unlock()
	if oldest != nil {
		_ = oldest.Close()
	}
}

func (n *Network) serveConn(c *conn) {
	defer func() { _ = c.Close() }()
	timeout := time.AfterFunc(handshakeTimeout, func() { _ = c.Close() })
	hello, err := n.answer(c)
	if err != nil {
		host, _, _ := net.SplitHostPort(c.raw.RemoteAddr().String())
		n.complaints.log("a connection from another node failed", hello.From, host, n.security.explain(err))
		// Closing on unread bytes resets the connection, and the dialer would never learn why.
		_, _ = io.CopyN(io.Discard, c.raw, 2*maxGreetingBytes)
	}
	inTime := timeout.Stop()
	n.mu.Lock()
	n.strangers = slices.DeleteFunc(n.strangers, func(other *conn) bool { return other == c })
	n.mu.Unlock()
	if err == nil && inTime {
		n.handler(hello.Service)(hello.From, c)
	}
}
