package tribus

import (
	"net"
	"net/netip"

	"google.golang.org/grpc/test/bufconn"
)

// pipeBytes is what a connection in memory holds in each direction before a write waits.
const pipeBytes = 256 << 10

// A memoryNetwork is listeners by made-up port. It changes only while the broker starts.
type memoryNetwork map[uint16]memoryListener

type memoryListener struct {
	*bufconn.Listener
	address net.Addr
}

func (l memoryListener) Addr() net.Addr { return l.address }

func (n memoryNetwork) listen(wanted netip.AddrPort) (net.Listener, error) {
	port := uint16(len(n) + 1)
	n[port] = memoryListener{bufconn.Listen(pipeBytes), net.TCPAddrFromAddrPort(netip.AddrPortFrom(wanted.Addr(), port))}
	return n[port], nil
}
