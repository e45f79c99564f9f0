//go:build !linux && !darwin

package outbox

import "net"

// socket has no way to write without waiting here, so all output goes through
// the writer goroutine.
type socket struct{}

func (*socket) attach(net.Conn) {}

func (*socket) tryWrite([][]byte) int { return 0 }
