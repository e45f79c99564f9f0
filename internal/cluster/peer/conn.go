package peer

import (
	"context"
	"errors"
	"net"
	"strings"
	"time"
)

// A host that vanishes sends nothing, so the kernel is told to probe an idle
// connection, and to give up on one whose data goes unacknowledged. A process
// that hangs on a healthy host is for each service's own deadlines to notice.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 3 * time.Second, Interval: time.Second, Count: 7}

const maxSilence = 10 * time.Second

// conn is a connection that its Network can find and close.
type conn struct {
	net.Conn          // raw, or TLS over it
	raw      net.Conn // never changes, so Close may race with the handshake
	network  *Network
}

// Close skips TLS's closing alert, which would wait on a peer that is not
// reading. Services frame their messages, so they notice a cut without it.
func (c *conn) Close() error {
	c.network.mu.Lock()
	delete(c.network.conns, c)
	c.network.mu.Unlock()
	return c.raw.Close()
}

// adopt takes charge of raw. If the network is closed, it closes raw.
func (n *Network) adopt(raw net.Conn, node string) (*conn, error) {
	if tcp, ok := raw.(*net.TCPConn); ok {
		// A system without these options notices silence later, and no worse.
		_ = tcp.SetKeepAliveConfig(keepAlive)
		limitSilence(tcp, maxSilence)
	}
	c := &conn{Conn: raw, raw: raw, network: n}
	n.mu.Lock()
	closed := n.closed
	if !closed {
		n.conns[c] = node
	}
	n.mu.Unlock()
	if closed {
		_ = raw.Close()
		return nil, ErrClosed
	}
	return c, nil
}

func (n *Network) closeConns(match func(node string) bool) {
	var matched []*conn
	n.mu.Lock()
	for c, node := range n.conns {
		if match(node) {
			matched = append(matched, c)
		}
	}
	n.mu.Unlock()
	for _, c := range matched {
		_ = c.Close()
	}
}

func dialTCP(ctx context.Context, address string) (net.Conn, error) {
	c, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		// The full text has the query's port, so each attempt would read as a new failure.
		causes := strings.Split(lookup.Err, ": ")
		return nil, errors.New("the name does not resolve: " + causes[len(causes)-1])
	}
	return c, err
}
