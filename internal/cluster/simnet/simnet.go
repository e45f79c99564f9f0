// Package simnet is an in-memory network for tests under a fake clock. It does to connections what a
// network can do to TCP: it delays bytes, holds them up in one direction or both, and ends connections
// with bytes still on their way.
package simnet

import (
	"context"
	"errors"
	"maps"
	"net"
	"sync"
	"time"
)

// A Network joins hosts. Its methods are safe for concurrent use.
type Network struct {
	mu     sync.Mutex // guards everything, in the hosts and connections too
	hosts  map[string]*Host
	routes map[route]condition
	conns  map[*conn]struct{}
}

type route struct{ from, to string }

type condition struct {
	cut   bool
	delay time.Duration
}

// New returns a network with no hosts.
func New() *Network {
	return &Network{hosts: map[string]*Host{}, routes: map[route]condition{}, conns: map[*conn]struct{}{}}
}

// Cut holds up all that one host sends to another, or lets it go on.
func (n *Network) Cut(from, to string, cut bool) {
	n.change(from, to, func(c *condition) { c.cut = cut })
}

// Delay sets how long bytes take from one host to another.
func (n *Network) Delay(from, to string, d time.Duration) {
	n.change(from, to, func(c *condition) { c.delay = d })
}

func (n *Network) change(from, to string, change func(*condition)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	c := n.routes[route{from, to}]
	change(&c)
	n.routes[route{from, to}] = c
	for c := range n.conns {
		c.wake()
	}
}

// Reset ends the connections that one host has made to another, and loses what is on its way.
func (n *Network) Reset(from, to string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for c := range maps.Keys(n.conns) {
		if c.dialed && c.host.name == from && c.peer.host.name == to {
			c.reset()
			c.peer.reset()
		}
	}
}

// A Host is one run of a machine, and its listener.
type Host struct {
	network  *Network
	name     string
	accepted chan net.Conn
	closed   chan struct{}
	close    func()
	dead     bool
}

// Start puts a host in place of any other of its name, whose connections are now found to be gone.
func (n *Network) Start(name string) *Host {
	const backlog = 64
	h := &Host{network: n, name: name, accepted: make(chan net.Conn, backlog), closed: make(chan struct{})}
	h.close = sync.OnceFunc(func() { close(h.closed) })
	n.mu.Lock()
	defer n.mu.Unlock()
	if old := n.hosts[name]; old != nil {
		old.resetAll()
	}
	n.hosts[name] = h
	return h
}

// Die stops the host from sending anything more. Others learn of it at once, as when a process is
// killed, or else hear nothing, as when the power fails.
func (h *Host) Die(silently bool) {
	h.network.mu.Lock()
	defer h.network.mu.Unlock()
	if h.dead = true; !silently {
		h.resetAll()
	}
}

func (h *Host) resetAll() {
	for c := range h.network.conns {
		if c.peer.host == h {
			c.reset()
		}
	}
}

var errRefused = errors.New("connection refused")

// Dial connects to the host that an address names, whatever its port.
func (h *Host) Dial(_ context.Context, address string) (net.Conn, error) {
	name, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	n := h.network
	n.mu.Lock()
	defer n.mu.Unlock()
	to := n.hosts[name]
	if h.dead || to == nil || to.dead {
		return nil, errRefused
	}
	near, far := newConn(h), newConn(to)
	near.peer, far.peer, near.dialed = far, near, true
	select {
	case to.accepted <- far:
		n.conns[near], n.conns[far] = struct{}{}, struct{}{}
		return near, nil
	default:
		return nil, errRefused
	}
}

// Accept implements net.Listener.
func (h *Host) Accept() (net.Conn, error) {
	select {
	case c := <-h.accepted:
		return c, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

// Close implements net.Listener.
func (h *Host) Close() error {
	h.close()
	return nil
}

// Addr implements net.Listener.
func (h *Host) Addr() net.Addr { return &net.UnixAddr{Name: h.name, Net: "simnet"} }
