//go:build linux || darwin

package outbox

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// socket writes to a connection's descriptor without waiting. Arguments and
// results pass through its fields, since a closure per write would allocate.
type socket struct {
	raw     syscall.RawConn // nil if the connection has no descriptor
	write   func(fd uintptr)
	parts   [][]byte
	written int
}

func (s *socket) attach(conn net.Conn) {
	if c, ok := conn.(syscall.Conn); ok {
		s.raw, _ = c.SyscallConn()
		s.write = s.writeParts
	}
}

// tryWrite returns how many bytes the socket took. It hides errors: the
// blocking write of the remainder meets them again.
func (s *socket) tryWrite(parts [][]byte) int {
	if s.raw == nil {
		return 0
	}
	s.parts, s.written = parts, 0
	_ = s.raw.Control(s.write)
	return max(s.written, 0)
}

func (s *socket) writeParts(fd uintptr) {
	if len(s.parts) == 1 {
		s.written, _ = unix.Write(int(fd), s.parts[0])
	} else {
		s.written, _ = unix.Writev(int(fd), s.parts)
	}
}
