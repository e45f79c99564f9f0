// Package websocket carries a byte stream over WebSocket, as NATS clients
// expect: on any path, with no subprotocol, and with no meaning in where one
// message ends and the next begins.
package websocket

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"time"

	"github.com/coder/websocket"
)

const (
	// HandshakeTimeout is how long a client has to send its request.
	HandshakeTimeout = 2 * time.Second

	maxRequestBytes = 32 << 10
)

// Options say who may connect, and how.
type Options struct {
	// Origins are the web pages of other origins that may connect. Each is a
	// result of ParseOrigin.
	Origins []string
	// Compression offers permessage-deflate.
	Compression bool
}

// Upgrade reads a handshake from socket and answers it. onLoopback says whether
// the socket's listener is bound to loopback. After an error, the client has
// been told why and socket is the caller's to close.
func Upgrade(socket net.Conn, onLoopback bool, options Options) (*Conn, error) {
	_ = socket.SetDeadline(time.Now().Add(HandshakeTimeout)) // if it is closed, the read says so
	limited := &io.LimitedReader{R: socket, N: maxRequestBytes}
	w := &response{socket: socket, reader: bufio.NewReader(limited), header: make(http.Header)}

	request, err := http.ReadRequest(w.reader)
	if err != nil {
		return nil, w.refuse(http.StatusBadRequest, fmt.Errorf("expected a WebSocket handshake: %w", err))
	}
	if err := options.checkOrigin(request, onLoopback); err != nil {
		return nil, w.refuse(http.StatusForbidden, err)
	}
	limited.N = math.MaxInt64

	accept := &websocket.AcceptOptions{InsecureSkipVerify: true} // the origin is checked above
	if options.Compression {
		// Keeping a context would cost each idle connection about a megabyte.
		accept.CompressionMode = websocket.CompressionNoContextTakeover
	}
	frames, err := websocket.Accept(w, request, accept)
	if err != nil {
		_ = w.send()
		return nil, err
	}
	frames.SetReadLimit(-1) // messages are streamed, never held
	_ = socket.SetDeadline(time.Time{})
	return &Conn{Conn: socket, frames: frames}, nil
}

// response is the little of an HTTP server that one handshake needs. With a
// whole one, the socket would have a second owner to stop at shutdown.
type response struct {
	socket net.Conn
	reader *bufio.Reader
	header http.Header
	status int
	body   bytes.Buffer
}

func (w *response) Header() http.Header         { return w.header }
func (w *response) WriteHeader(status int)      { w.status = status }
func (w *response) Write(p []byte) (int, error) { return w.body.Write(p) }

// Hijack implements http.Hijacker.
func (w *response) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return w.socket, bufio.NewReadWriter(w.reader, bufio.NewWriter(w.socket)), w.send()
}

func (w *response) refuse(status int, reason error) error {
	http.Error(w, reason.Error(), status)
	_ = w.send()
	return reason
}

func (w *response) send() error {
	answer := http.Response{
		StatusCode: w.status, ProtoMajor: 1, ProtoMinor: 1, Header: w.header,
		Body: io.NopCloser(&w.body), ContentLength: int64(w.body.Len()),
	}
	var text bytes.Buffer
	_ = answer.Write(&text) // from memory to memory
	_, err := text.WriteTo(w.socket)
	return err
}
