package door

import (
	"net"
	"net/netip"
)

// Listen opens a TCP port on exactly that address. Go would take 0.0.0.0 on "tcp"
// to mean every IPv6 address as well.
func Listen(address netip.AddrPort) (net.Listener, error) {
	if address.Addr().Is4() {
		return net.Listen("tcp4", address.String())
	}
	return net.Listen("tcp", address.String())
}
