package mesh_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/cluster/peer"
	"example.com/tribus/internal/door/nats/mesh"
	"example.com/tribus/internal/router"
)

// node is a router in a synctest bubble, joined to others by pipes.
type node struct {
	*router.Router
	t       *testing.T
	name    string
	mesh    *mesh.Mesh
	network *peer.Network
	arrived chan net.Conn
	closed  chan struct{}
	// frozen holds a channel while the node's connections do nothing.
	frozen atomic.Pointer[chan struct{}]
}

// inCluster runs test with three linked nodes and a fake clock.
func inCluster(t *testing.T, test func(t *testing.T, a, b, c *node)) {
	synctest.Test(t, func(t *testing.T) {
		addresses, nodes := map[string]string{"a": "a", "b": "b", "c": "c"}, map[string]*node{}
		for name := range addresses {
			nodes[name] = &node{Router: router.New(), t: t, name: name, arrived: make(chan net.Conn), closed: make(chan struct{})}
		}
		for name, n := range nodes {
			n.network = peer.New(peer.Options{Name: name, Dial: func(ctx context.Context, address string) (net.Conn, error) {
				return n.dial(ctx, nodes[address])
			}})
			n.network.SetGate(openGate{})
			n.network.SetAddresses(addresses)
			go func() { _ = n.network.Serve(n) }()
			n.join()
			t.Cleanup(func() {
				n.thaw()
				n.mesh.Close()
				n.network.Close()
			})
		}
		settle(time.Second)
		test(t, nodes["a"], nodes["b"], nodes["c"])
	})
}

func (n *node) join() {
	n.mesh = mesh.New(mesh.Options{Network: n.network, Router: n.Router, Self: mesh.Profile{URLs: mesh.URLs{TCP: []string{n.name}}}})
}

func settle(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

type openGate struct{}

func (openGate) Pass() []byte                       { return nil }
func (openGate) Admit(string, string, []byte) error { return nil }

func (n *node) dial(ctx context.Context, to *node) (net.Conn, error) {
	if n.frozen.Load() != nil || to.frozen.Load() != nil {
		return nil, errors.New("unreachable")
	}
	near, far := net.Pipe()
	select {
	case to.arrived <- &freezable{far, to}:
		return &freezable{near, n}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (n *node) Accept() (net.Conn, error) {
	select {
	case conn := <-n.arrived:
		return conn, nil
	case <-n.closed:
		return nil, net.ErrClosed
	}
}

func (n *node) Close() error   { close(n.closed); return nil }
func (n *node) Addr() net.Addr { return &net.UnixAddr{Name: n.name} }

func (n *node) freeze() { n.frozen.Store(new(make(chan struct{}))) }

func (n *node) thaw() {
	if thawed := n.frozen.Swap(nil); thawed != nil {
		close(*thawed)
	}
}

type freezable struct {
	net.Conn
	owner *node
}

func (f *freezable) wait() {
	if thawed := f.owner.frozen.Load(); thawed != nil {
		<-*thawed
	}
}

func (f *freezable) Read(p []byte) (int, error)  { f.wait(); return f.Conn.Read(p) }
func (f *freezable) Write(p []byte) (int, error) { f.wait(); return f.Conn.Write(p) }

func (n *node) sentTo(other *node) int64 {
	peers := n.mesh.Peers()
	return peers[slices.IndexFunc(peers, func(p mesh.Peer) bool { return p.Name == other.name })].Sent.Messages
}

// client records "sid|subject|reply|header|body" for each delivery.
type client struct {
	*router.Client
	t *testing.T

	mu        sync.Mutex
	output    []byte
	congested bool
	waiters   []func()
}

// client subscribes to each of "pattern" or "pattern queue", which is also the sid.
func (n *node) client(subscriptions ...string) *client {
	c := &client{t: n.t}
	c.Client = n.NewClient((*sink)(c), 0)
	for _, s := range subscriptions {
		c.subscribe(s)
	}
	c.Flush()
	synctest.Wait()
	return c
}

func (c *client) subscribe(s string) {
	pattern, queue, _ := strings.Cut(s, " ")
	if err := c.Subscribe([]byte(pattern), []byte(queue), []byte(s)); err != nil {
		c.t.Fatal(err)
	}
}

func (c *client) publish(subject, body string) (taken bool) {
	defer c.Flush()
	return c.Publish(&router.Message{Subject: []byte(subject), Body: []byte(body)})
}

// take returns the deliveries since the last call, once nothing is on its way.
func (c *client) take() []string {
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	lines := strings.Split(string(c.output), "\r\n")
	c.output = nil
	return lines[:len(lines)-1]
}

func (c *client) expect(want ...string) {
	c.t.Helper()
	if got := c.take(); !slices.Equal(got, want) {
		c.t.Errorf("got %.300q, want %.300q", got, want)
	}
}

func (c *client) setCongested(congested bool) {
	c.mu.Lock()
	waiters := c.waiters
	c.congested, c.waiters = congested, nil
	c.mu.Unlock()
	for _, fn := range waiters {
		fn()
	}
	synctest.Wait()
}

type sink client

func (*sink) AppendHead(dst []byte, sid string, m *router.Message) []byte {
	return fmt.Appendf(dst, "%s|%s|%s|%s|", sid, m.Subject, m.Reply, strings.ReplaceAll(string(m.Header), "\r\n", "/"))
}

func (s *sink) Stage(parts ...[]byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.output = append(s.output, slices.Concat(parts...)...)
	return false
}

func (*sink) Push()                   {}
func (*sink) AwaitRoom(time.Duration) {}

func (s *sink) Congested() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.congested
}

func (s *sink) NotifyRoom(fn func()) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.congested {
		s.waiters = append(s.waiters, fn)
	} else {
		go fn()
	}
	return func() {}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
