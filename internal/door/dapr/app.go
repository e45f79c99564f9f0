package dapr

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	dialTimeout = 5 * time.Second
	// maxAnswerBytes leaves room for an app that echoes the largest event.
	maxAnswerBytes = 32 << 20
)

// errUnreachable marks a call that failed before the app could have seen it.
var errUnreachable = errors.New("the app is not reachable")

func isUnreachable(err error) bool { return errors.Is(err, errUnreachable) }

// An appClient calls the app over HTTP/1.1. It keeps its own connections, since
// fasthttp's client cannot cancel a call, and cannot tell a connection that the
// app closed while idle from a call that failed.
type appClient struct {
	address string
	token   string
	turns   chan struct{} // one element per running delivery; nil without a limit

	mu   sync.Mutex
	idle []*appConn // never more than the calls that once ran together
}

type appConn struct {
	net.Conn
	reader *bufio.Reader
	writer *bufio.Writer
}

func newAppClient(address, token string, maxConcurrency int) *appClient {
	a := &appClient{address: address, token: token}
	if maxConcurrency > 0 {
		a.turns = make(chan struct{}, maxConcurrency)
	}
	return a
}

// acquireTurn waits until one more delivery may run.
func (a *appClient) acquireTurn(ctx context.Context) error {
	if a.turns == nil {
		return nil
	}
	select {
	case a.turns <- struct{}{}:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", errUnreachable, ctx.Err())
	}
}

func (a *appClient) releaseTurn() {
	if a.turns != nil {
		<-a.turns
	}
}

// A call is one request to the app, and its answer.
type call struct {
	request  fasthttp.Request
	response fasthttp.Response
}

var callPool = sync.Pool{New: func() any { return new(call) }}

// newCall starts a request for target, which is sent as it is.
func (a *appClient) newCall(method, target string) *call {
	c := callPool.Get().(*call)
	header := &c.request.Header
	header.DisableNormalizing()
	header.SetMethod(method)
	header.SetRequestURI(target)
	header.SetHost(a.address)
	if a.token != "" {
		header.Set(tokenHeader, a.token)
	}
	return c
}

func (c *call) release() {
	c.response.ReleaseBody(maxPooledBytes)
	c.request.Reset()
	c.response.Reset()
	callPool.Put(c)
}

// do sends the request and waits, without limit, for the answer or for ctx.
func (a *appClient) do(ctx context.Context, c *call) error {
	if conn := a.takeIdle(); conn != nil {
		// Silence on a used connection is the app having closed it while idle.
		if answered, err := a.exchange(ctx, conn, c); answered || ctx.Err() != nil {
			return err
		}
	}
	nc, err := a.dial(ctx)
	if err != nil {
		return err
	}
	_, err = a.exchange(ctx, &appConn{nc, bufio.NewReaderSize(nc, maxHeaderBytes), bufio.NewWriter(nc)}, c)
	return err
}

// exchange makes the call on conn, which it then keeps or closes. It reports
// whether the app began to answer.
func (a *appClient) exchange(ctx context.Context, conn *appConn, c *call) (answered bool, err error) {
	keepOpen := context.AfterFunc(ctx, func() { _ = conn.Close() })

	// An app may answer and hang up without reading a large request, so a failed
	// write is no reason not to read.
	sent := c.request.Write(conn.writer) == nil && conn.writer.Flush() == nil
	if _, err = conn.reader.Peek(1); err == nil {
		answered = true
		err = c.response.ReadLimitBody(conn.reader, maxAnswerBytes)
	}

	if keepOpen() && sent && err == nil && !c.response.ConnectionClose() && conn.reader.Buffered() == 0 {
		a.mu.Lock()
		a.idle = append(a.idle, conn)
		a.mu.Unlock()
	} else {
		_ = conn.Close()
	}
	if err != nil {
		return answered, fmt.Errorf("no answer from the app: %w", err)
	}
	return true, nil
}

func (a *appClient) takeIdle() *appConn {
	a.mu.Lock()
	defer a.mu.Unlock()
	last := len(a.idle) - 1
	if last < 0 {
		return nil
	}
	conn := a.idle[last]
	a.idle[last], a.idle = nil, a.idle[:last]
	return conn
}

func (a *appClient) closeIdle() {
	for conn := a.takeIdle(); conn != nil; conn = a.takeIdle() {
		_ = conn.Close()
	}
}

func (a *appClient) dial(ctx context.Context) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout}
	conn, err := dialer.DialContext(ctx, "tcp", a.address)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreachable, err)
	}
	return conn, nil
}

// probe checks that the app's port is open, and forgets the connections to
// whatever listened there before.
func (a *appClient) probe(ctx context.Context) error {
	a.closeIdle()
	conn, err := a.dial(ctx)
	if err == nil {
		_ = conn.Close()
	}
	return err
}
