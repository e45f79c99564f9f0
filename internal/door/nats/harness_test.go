package nats_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"

	"example.com/tribus/internal/door/nats"
	"example.com/tribus/internal/router"
)

// patience bounds every wait for something that should happen.
const patience = 30 * time.Second

type fixture struct {
	*nats.Server
	t       testing.TB
	router  *router.Router
	address string
	dial    func() (net.Conn, error)
}

// start serves on a loopback port.
func start(t testing.TB, options nats.Options) *fixture {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	f := serve(t, options, ln)
	f.address = ln.Addr().String()
	f.dial = func() (net.Conn, error) { return net.Dial("tcp", f.address) }
	return f
}

// startOnPipes serves in memory, where time can be faked and each write
// arrives as a read of its own.
func startOnPipes(t testing.TB, options nats.Options) *fixture {
	ln := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	f := serve(t, options, ln)
	f.dial = ln.dial
	return f
}

func serve(t testing.TB, options nats.Options, ln net.Listener) *fixture {
	if options.Router == nil {
		options.Router = router.New()
	}
	f := &fixture{Server: nats.New(options), t: t, router: options.Router}
	served := make(chan error, 1)
	go func() { served <- f.Serve(ln) }()
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		check(t, f.Shutdown(ctx))
		check(t, <-served)
	})
	return f
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func receive[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatal("nothing arrived")
		panic("unreachable")
	}
}

func (f *fixture) client(options ...natsgo.Option) *natsgo.Conn {
	f.t.Helper()
	nc, err := natsgo.Connect(f.address, append(options, natsgo.NoReconnect(), natsgo.Timeout(patience))...)
	check(f.t, err)
	f.t.Cleanup(nc.Close)
	return nc
}

// rawClient speaks the protocol by hand.
type rawClient struct {
	t      testing.TB
	conn   net.Conn
	reader *bufio.Reader
	info   string
}

// raw connects and reads the INFO.
func (f *fixture) raw() *rawClient {
	f.t.Helper()
	conn, err := f.dial()
	check(f.t, err)
	f.t.Cleanup(func() { conn.Close() })
	check(f.t, conn.SetDeadline(time.Now().Add(patience)))
	c := &rawClient{t: f.t, conn: conn, reader: bufio.NewReader(conn)}
	c.info = c.line()
	return c
}

// quiet connects as a library would, and has the server act on frames.
func (f *fixture) quiet(frames string) *rawClient {
	f.t.Helper()
	c := f.raw()
	c.sync(quietConnect + frames)
	return c
}

const quietConnect = `CONNECT {"verbose":false,"pedantic":false,"headers":true,"no_responders":true}` + "\r\n"

func (c *rawClient) send(frames string) {
	c.t.Helper()
	_, err := io.WriteString(c.conn, frames)
	check(c.t, err)
}

// sync sends frames that have no answer, and waits until they are handled.
func (c *rawClient) sync(frames string) {
	c.t.Helper()
	c.send(frames + "PING\r\n")
	c.expect("PONG\r\n")
}

func (c *rawClient) line() string {
	c.t.Helper()
	line, err := c.reader.ReadString('\n')
	check(c.t, err)
	return line
}

func (c *rawClient) expect(want string) {
	c.t.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(c.reader, got); string(got) != want {
		c.t.Fatalf("got %.200q (%v), want %.200q", got[:n], err, want)
	}
}

// expectLast checks all that is sent before the server closes the connection.
func (c *rawClient) expectLast(want string) {
	c.t.Helper()
	if got, err := io.ReadAll(c.reader); string(got) != want || err != nil {
		c.t.Fatalf("got %.300q (%v), want %.300q and a close", got, err, want)
	}
	c.conn.Close()
}

func (c *rawClient) expectInfo(field string) {
	c.t.Helper()
	if line := c.line(); !strings.HasPrefix(line, "INFO {") || !strings.Contains(line, field) {
		c.t.Fatalf("got %q, want an INFO with %s", line, field)
	}
}

type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *pipeListener) dial() (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.conns <- far:
		return near, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (*pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }
