// Package rawhttp is as little of HTTP/1.1 as either end of a connection to a Dapr sidecar needs.
package rawhttp

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"net/http/httputil"
	"slices"
	"strconv"
)

// Conn is a connection for one goroutine. Every body that it writes is JSON.
type Conn struct {
	socket          net.Conn
	in              *bufio.Reader
	line, body, out []byte
}

// New takes over a socket.
func New(socket net.Conn) *Conn { return &Conn{socket: socket, in: bufio.NewReader(socket)} }

// Write sends a request or response. The head is its first line, and any headers of its own.
func (c *Conn) Write(head string, body []byte) error {
	c.out = append(append(c.out[:0], head...), "\r\nContent-Type: application/json\r\nContent-Length: "...)
	c.out = append(append(strconv.AppendInt(c.out, int64(len(body)), 10), "\r\n\r\n"...), body...)
	_, err := c.socket.Write(c.out)
	return err
}

// Read returns the first line and the body of a request or response, which are valid until the next call.
func (c *Conn) Read() (line, body []byte, err error) {
	line, _, err = c.in.ReadLine()
	c.line = append(c.line[:0], line...)
	length, chunked := 0, false
	for err == nil && len(line) > 0 {
		line, _, err = c.in.ReadLine()
		if value, found := bytes.CutPrefix(line, []byte("Content-Length: ")); found {
			length, err = strconv.Atoi(string(value))
		}
		chunked = chunked || string(line) == "Transfer-Encoding: chunked"
	}
	switch {
	case err != nil:
	case chunked:
		if c.body, err = io.ReadAll(httputil.NewChunkedReader(c.in)); err == nil {
			_, _, err = c.in.ReadLine() // the end of the trailers
		}
	default:
		c.body = slices.Grow(c.body[:0], length)[:length]
		_, err = io.ReadFull(c.in, c.body)
	}
	return c.line, c.body, err
}
