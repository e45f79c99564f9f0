package remote

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/test/bufconn"

	"example.com/tribus/binder"
	"example.com/tribus/binder/embedded"
	"example.com/tribus/internal/admin"
	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/store/disk/simdisk"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A node is a broker that serves the protocol on its admin port.
type node struct {
	*testing.T
	disk     *simdisk.Disk
	broker   *broker.Broker
	server   *Server
	listener atomic.Pointer[bufconn.Listener]
	shutdown func(context.Context) error
}

// withNode runs a test in fake time, with connections in memory.
func withNode(t *testing.T, test func(*node)) {
	synctest.Test(t, func(t *testing.T) { test(newNode(t)) })
}

func newNode(t *testing.T) *node {
	n := &node{T: t, disk: simdisk.New()}
	n.start()
	return n
}

func (n *node) start() {
	ln := bufconn.Listen(256 << 10)
	n.serve(ln)
	n.listener.Store(ln)
}

func (n *node) serve(ln net.Listener) {
	n.broker = brokertest.Open(n.T, n.disk)
	server := NewServer(embedded.New(n.broker, nil), nil)
	n.server = server
	port := admin.New(admin.Options{Broker: n.broker, Logger: slog.New(slog.DiscardHandler), Upgrades: map[string]http.Handler{Path: server}})
	var serving sync.WaitGroup
	serving.Go(func() { _ = port.Serve(ln) })
	shutdown := func(ctx context.Context) error {
		defer serving.Wait()
		return errors.Join(server.Shutdown(ctx), port.Shutdown(ctx))
	}
	n.shutdown = shutdown
	n.Cleanup(func() { _ = shutdown(n.Context()) })
}

// crash keeps only what is synced, and drops every connection.
func (n *node) crash() {
	n.disk = n.disk.PowerLoss(0)
	now, cancel := context.WithCancel(n.Context())
	cancel()
	_ = n.shutdown(now)
}

func (n *node) Restart() {
	n.crash()
	n.start()
}

func (n *node) Connect() binder.Binder { return n.newClient().Binder }

// A client is a binder whose network a test can break.
type client struct {
	*Binder
	t    *testing.T
	conn atomic.Pointer[faultyConn]
	// isolated keeps it from finding the broker again.
	isolated atomic.Bool
}

var errIsolated = errors.New("no broker is in sight")

// A faultyConn that is muted loses what is written.
type faultyConn struct {
	net.Conn
	muted  atomic.Bool
	writes atomic.Int64
}

func (c *faultyConn) Write(p []byte) (int, error) {
	if c.writes.Add(1); c.muted.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (n *node) newClient() *client {
	c := &client{t: n.T}
	locate := func(context.Context) (string, error) {
		if c.isolated.Load() {
			return "", errIsolated
		}
		return "broker:8222", nil
	}
	c.Binder = newBinder(locate, func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := n.listener.Load().DialContext(ctx)
		if err != nil {
			return nil, err
		}
		faulty := &faultyConn{Conn: conn}
		c.conn.Store(faulty)
		return faulty, nil
	}, nil)
	n.Cleanup(func() { _ = c.Close(n.Context()) })
	return c
}

func (c *client) producer() binder.Producer {
	c.t.Helper()
	p, err := c.BindProducer(c.t.Context(), binder.ProducerConfig{Destination: "orders"})
	check(c.t, err)
	return p
}

func (c *client) publish(body string) {
	c.t.Helper()
	check(c.t, c.producer().Publish(c.t.Context(), &binder.Message{Body: []byte(body)}))
}

// A call is a running handler, which returns what is sent on verdict.
type call struct {
	binder.Delivery
	ctx     context.Context
	verdict chan error
}

func (c *client) consume() <-chan call {
	c.t.Helper()
	calls := make(chan call, 16)
	_, err := c.BindConsumer(c.t.Context(), binder.ConsumerConfig{Destination: "orders", Group: "g"}, func(ctx context.Context, d *binder.Delivery) error {
		running := call{*d, ctx, make(chan error, 1)}
		running.Body = bytes.Clone(d.Body)
		calls <- running
		select {
		case err := <-running.verdict:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	check(c.t, err)
	return calls
}

func (n *node) expect(calls <-chan call, within time.Duration, body string, attempt int) call {
	n.Helper()
	select {
	case c := <-calls:
		if string(c.Body) != body || c.Attempt != attempt {
			n.Fatalf("got attempt %d of %.40q, want attempt %d of %.40q", c.Attempt, c.Body, attempt, body)
		}
		return c
	case <-time.After(within):
		n.Fatalf("%.40q did not come within %v", body, within)
		panic("unreachable")
	}
}

func (n *node) expectNone(calls <-chan call) {
	n.Helper()
	select {
	case c := <-calls:
		n.Fatalf("unexpected attempt %d of %q", c.Attempt, c.Body)
	case <-time.After(10 * time.Minute):
	}
}
