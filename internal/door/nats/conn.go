package nats

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/door/nats/wire"
	"example.com/tribus/internal/door/outbox"
	"example.com/tribus/internal/router"
)

// lingerTime is how long a client is given to close its side after ours.
const lingerTime = 500 * time.Millisecond

// conn is one client connection, and its router.Sink.
type conn struct {
	*outbox.Outbox
	server  *Server
	socket  net.Conn
	id      uint64
	started time.Time

	identity  atomic.Pointer[Identity]
	received  router.Meter
	headers   atomic.Bool // options.Headers, for other clients' goroutines
	keepalive keepalive

	// Owned by the connection's goroutine.
	client    *router.Client
	unmetered router.Traffic // published since received was last brought up to date
	active    bool           // has subscribed or unsubscribed since then
	input     input
	parser    wire.Parser
	options   wire.ConnectOptions
	connected bool // has sent CONNECT
	greeted   bool // and has been sent a PONG since
	op        wire.Op
	message   router.Message

	mu     sync.Mutex
	reason error // why the connection is ending
	told   *news // nil until it may be sent an INFO at any time
}

func newConn(s *Server, socket net.Conn) *conn {
	o := &s.options
	c := &conn{
		Outbox:  outbox.New(socket, outbox.Limits{MaxPendingBytes: o.MaxPendingBytes, WriteDeadline: o.WriteDeadline}),
		server:  s,
		socket:  socket,
		id:      s.lastClientID.Add(1),
		started: time.Now(),
		parser:  wire.Parser{MaxControlLineBytes: o.MaxControlLineBytes, MaxPayloadBytes: o.MaxPayloadBytes},
		options: wire.DefaultConnectOptions(),
	}
	c.identity.Store(&Identity{})
	c.client = s.options.Router.NewClient(c, o.MaxSubscriptions)
	c.input.attach(socket)
	return c
}

// AppendHead implements router.Sink.
func (c *conn) AppendHead(dst []byte, sid string, m *router.Message) []byte {
	header := m.Header
	if !c.headers.Load() {
		header = nil
	}
	return wire.AppendMessageHead(dst, m.Subject, sid, m.Reply, header, len(m.Body))
}

// serve is the life of the connection.
func (c *conn) serve() {
	s := c.server
	refusal := s.admit(c)
	c.Send(c.info().Frame())
	if refusal != nil {
		c.client.Close()
		_ = c.finish(refusal)
		return
	}

	c.keepalive.start(c)
	reason := c.interrupt(c.readFrames())
	c.keepalive.stop()
	s.readers.done()
	if errors.Is(reason, errShutdown) {
		<-s.drained
	}
	c.client.Close()
	s.forget(c, c.finish(reason))
}

// readFrames serves the client until a read fails or the client is at fault.
func (c *conn) readFrames() error {
	defer c.input.release()
	for {
		data, err := c.input.read()
		if err != nil {
			return err
		}
		c.keepalive.heard.Store(true)
		used, err := c.handleFrames(data)
		c.input.consume(used)
		c.meter()
		c.client.Flush()
		if err != nil {
			return err
		}
	}
}

// meter lets monitoring see what the client has done since the last call.
func (c *conn) meter() {
	if c.active || c.unmetered.Messages > 0 {
		c.received.Record(c.unmetered)
		c.unmetered, c.active = router.Traffic{}, false
	}
}

func (c *conn) handleFrames(data []byte) (used int, err error) {
	for used < len(data) && err == nil {
		var n int
		if n, err = c.parser.Parse(data[used:], &c.op); n == 0 {
			break
		}
		used += n
		err = c.handle(&c.op)
	}
	// These point into the read buffer, and would keep it from the collector.
	c.op, c.message = wire.Op{}, router.Message{}
	return used, err
}

// interrupt ends the connection's reading, and returns the first reason given.
// Any goroutine may call it.
func (c *conn) interrupt(reason error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reason == nil {
		c.reason = reason
		_ = c.socket.SetReadDeadline(time.Unix(1, 0))
	}
	return c.reason
}

func (c *conn) isEnding() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.reason != nil
}

// finish tells the client why the connection ends, if the protocol has words
// for it, and lets it have its pending output. It returns reason, or the slow
// reading that lay behind it.
func (c *conn) finish(reason error) error {
	giveUp := time.AfterFunc(c.server.options.WriteDeadline, func() { _ = c.socket.Close() })
	defer giveUp.Stop()

	var text wire.Error
	if errors.As(reason, &text) {
		c.Send(text.Frame())
	}
	writeErr := c.Close()
	if isSlowConsumer(writeErr) {
		reason = writeErr
		c.log(slog.LevelWarn, "closed a slow NATS consumer", reason)
	} else if isOrdinary(reason) {
		c.log(slog.LevelDebug, "NATS connection ended", reason)
	} else {
		c.log(slog.LevelWarn, "closed a NATS connection", reason)
	}
	if writeErr == nil {
		c.linger()
	}
	return reason
}

// linger ends our side and waits briefly for the client to end its own. Closing
// a socket with unread input resets it, which can destroy output that the
// client has yet to read.
func (c *conn) linger() {
	if socket, ok := c.socket.(interface{ CloseWrite() error }); ok {
		_ = c.socket.SetDeadline(time.Now().Add(lingerTime))
		if socket.CloseWrite() == nil {
			_, _ = io.Copy(io.Discard, c.socket)
		}
	}
}

func isSlowConsumer(reason error) bool {
	return errors.Is(reason, outbox.ErrOverflow) || errors.Is(reason, outbox.ErrWriteDeadline)
}

func isOrdinary(reason error) bool {
	var network *net.OpError
	return errors.Is(reason, io.EOF) || errors.Is(reason, errShutdown) || errors.Is(reason, errLameDuck) ||
		errors.As(reason, &network)
}

func (c *conn) log(level slog.Level, message string, reason error) {
	c.server.options.Logger.Log(context.Background(), level, message,
		"client_id", c.id, "address", c.socket.RemoteAddr().String(), "name", c.options.Name, "reason", reason)
}
