//go:build unix

package nats

import (
	"errors"
	"io"
	"net"
	"syscall"
)

// poller reads a connection's descriptor, taking a buffer only for the attempt.
// Results pass through its fields, since a closure per read would allocate.
type poller struct {
	input   *input
	raw     syscall.RawConn // nil if the connection has no descriptor
	attempt func(fd uintptr) (done bool)
	n       int
	err     error
}

func (p *poller) attach(in *input) {
	p.input = in
	if c, ok := in.conn.(syscall.Conn); ok {
		p.raw, _ = c.SyscallConn()
		p.attempt = p.tryRead
	}
}

func (p *poller) read() (int, error) {
	if p.raw == nil {
		return p.input.readPortably()
	}
	switch err := p.raw.Read(p.attempt); {
	case err != nil:
		return 0, err
	case p.err != nil:
		return 0, &net.OpError{Op: "read", Net: "tcp", Err: p.err}
	case p.n == 0:
		return 0, io.EOF
	}
	return p.n, nil
}

func (p *poller) tryRead(fd uintptr) (done bool) {
	room := p.input.room()
	p.n, p.err = syscall.Read(int(fd), room)
	for errors.Is(p.err, syscall.EINTR) {
		p.n, p.err = syscall.Read(int(fd), room)
	}
	if !errors.Is(p.err, syscall.EAGAIN) {
		return true
	}
	if p.input.empty() {
		p.input.release()
	}
	return false
}
