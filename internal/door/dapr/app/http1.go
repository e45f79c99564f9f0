package app

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync"
)

const maxAnswerHeaderBytes = 16 << 10

// http1 is the transport for HTTP/1.1. It keeps its own connections, since
// fasthttp's client cannot cancel a call, and cannot tell a connection that the
// app closed while idle from a call that failed.
type http1 struct {
	address string
	tls     *tls.Config

	mu   sync.Mutex
	idle []*http1Conn // never more than the calls that once ran together
}

type http1Conn struct {
	net.Conn
	reader *bufio.Reader
	writer *bufio.Writer
	abort  func()
}

func (t *http1) do(ctx context.Context, c *call) error {
	if conn := t.takeIdle(); conn != nil {
		// Silence on a used connection is the app having closed it while idle. Some
		// servers send 408 as they do so.
		answered, err := t.exchange(ctx, conn, c)
		isFarewell := answered && c.response.StatusCode() == http.StatusRequestTimeout && c.response.ConnectionClose()
		if answered && !isFarewell || ctx.Err() != nil {
			return err
		}
		c.response.Reset()
	}
	conn, err := t.dial(ctx)
	if err != nil {
		return err
	}
	_, err = t.exchange(ctx, conn, c)
	return err
}

func (t *http1) dial(ctx context.Context) (*http1Conn, error) {
	nc, err := dial(ctx, t.address)
	if err != nil {
		return nil, err
	}
	conn := &http1Conn{Conn: nc, abort: func() { _ = nc.Close() }}
	if t.tls != nil {
		secured := tls.Client(nc, t.tls)
		ctx, cancel := context.WithTimeout(ctx, dialTimeout)
		defer cancel()
		if err := secured.HandshakeContext(ctx); err != nil {
			conn.abort()
			return nil, unreachable(err)
		}
		conn.Conn = secured
	}
	conn.reader, conn.writer = bufio.NewReaderSize(conn.Conn, maxAnswerHeaderBytes), bufio.NewWriter(conn.Conn)
	return conn, nil
}

// exchange makes the call on conn, which it then keeps or closes. It reports
// whether the app began to answer.
func (t *http1) exchange(ctx context.Context, conn *http1Conn, c *call) (answered bool, err error) {
	keepOpen := context.AfterFunc(ctx, conn.abort)

	// An app may answer and hang up without reading a large request, so a failed
	// write is no reason not to read. The writer remembers an error until Flush.
	_, _ = conn.writer.Write(c.appendHead(conn.writer.AvailableBuffer(), t.address))
	_, _ = conn.writer.Write(c.body)
	sent := conn.writer.Flush() == nil
	if _, err = conn.reader.Peek(1); err == nil {
		answered = true
		err = c.response.ReadLimitBody(conn.reader, maxAnswerBytes)
	}

	if keepOpen() && sent && err == nil && !c.response.ConnectionClose() && conn.reader.Buffered() == 0 {
		t.mu.Lock()
		t.idle = append(t.idle, conn)
		t.mu.Unlock()
	} else {
		conn.abort()
	}
	if err != nil {
		return answered, noAnswer(ctx, err)
	}
	return true, nil
}

func noAnswer(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	return fmt.Errorf("no answer from the app: %w", err)
}

func (c *call) appendHead(dst []byte, host string) []byte {
	dst = append(append(append(dst, c.method...), ' '), c.target...)
	dst = append(append(dst, " HTTP/1.1\r\nHost: "...), host...)
	if c.method == http.MethodPost {
		dst = strconv.AppendInt(append(dst, "\r\nContent-Length: "...), int64(len(c.body)), 10)
	}
	for _, h := range c.headers {
		dst = append(append(append(append(dst, "\r\n"...), h.Name...), ": "...), h.Value...)
	}
	return append(dst, "\r\n\r\n"...)
}

func (t *http1) takeIdle() *http1Conn {
	t.mu.Lock()
	defer t.mu.Unlock()
	last := len(t.idle) - 1
	if last < 0 {
		return nil
	}
	conn := t.idle[last]
	t.idle[last], t.idle = nil, t.idle[:last]
	return conn
}

// Connect also forgets the connections to whatever listened there before.
func (t *http1) Connect(ctx context.Context) error {
	t.Close()
	conn, err := t.dial(ctx)
	if err == nil {
		_ = conn.Close()
	}
	return err
}

func (t *http1) Close() {
	for conn := t.takeIdle(); conn != nil; conn = t.takeIdle() {
		conn.abort()
	}
}
