package websocket

import (
	"context"
	"errors"
	"io"
	"net"

	"github.com/coder/websocket"
)

// Conn is the byte stream inside a WebSocket connection.
//
// Its deadlines are the socket's, so a read can be cut short while writes go
// on. The library's own adapter closes the connection at a deadline, which
// would lose the answers owed at shutdown, and refuses text messages.
type Conn struct {
	net.Conn
	frames  *websocket.Conn
	message io.Reader // the one being read, if any
}

// Read returns bytes of text and binary messages alike, and io.EOF once the
// client has sent a close frame.
func (c *Conn) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil && len(p) > 0 {
		if c.message == nil {
			_, c.message, err = c.frames.Reader(context.Background())
		} else if n, err = c.message.Read(p); err == io.EOF { //nolint:errorlint // A wrapped EOF is the socket's, not the message's.
			c.message, err = nil, nil
		}
	}
	if err != nil && (websocket.CloseStatus(err) >= 0 || errors.Is(err, io.ErrUnexpectedEOF)) {
		err = io.EOF
	}
	return n, err
}

// Write sends p as one binary message.
func (c *Conn) Write(p []byte) (int, error) {
	if err := c.frames.Write(context.Background(), websocket.MessageBinary, p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// CloseWrite sends a close frame, discards input until the client's own or the
// deadline, and closes the connection.
func (c *Conn) CloseWrite() error { return c.frames.Close(websocket.StatusNormalClosure, "") }

// Close closes the connection at once.
func (c *Conn) Close() error {
	err := c.Conn.Close() // first, or the next line would wait for a CloseWrite
	_ = c.frames.CloseNow()
	return err
}
