package peer

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// limitSilence bounds how long sent data may go unacknowledged. Keep-alives
// do not cover that case, and the default is about fifteen minutes.
func limitSilence(tcp *net.TCPConn, limit time.Duration) {
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(limit.Milliseconds()))
		})
	}
}
