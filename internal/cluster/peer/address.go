package peer

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// DefaultPort is where a node listens for the others, unless its address says otherwise.
const DefaultPort = 6222

var (
	// A node's name becomes part of folder names, NATS subjects and RocketMQ broker names.
	nodeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$`)
	hostName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}$`)
)

// CheckName refuses a name that a node cannot have.
func CheckName(name string) error {
	if !nodeName.MatchString(name) {
		return fmt.Errorf("%q cannot name a node: use 1 to 63 letters, digits, - or _, starting with a letter or digit", name)
	}
	return nil
}

// An Address is where a node is dialed. Its host is resolved only then.
type Address struct {
	Host string
	Port uint16
}

// ParseAddress reads HOST or HOST:PORT.
func ParseAddress(text string) (Address, error) {
	host, portText, err := net.SplitHostPort(text)
	if err != nil {
		host, portText = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"), strconv.Itoa(DefaultPort)
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	ip, notIP := netip.ParseAddr(host)
	if err != nil || port == 0 || notIP != nil && !hostName.MatchString(host) || ip.IsUnspecified() {
		return Address{}, fmt.Errorf("%q is not an address that other nodes can dial: write HOST or HOST:PORT", text)
	}
	return Address{host, uint16(port)}, nil
}

func (a Address) String() string { return net.JoinHostPort(a.Host, strconv.Itoa(int(a.Port))) }

// IP returns the host, if it is known without a look-up.
func (a Address) IP() (ip netip.Addr, known bool) {
	if strings.EqualFold(a.Host, "localhost") {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1}), true
	}
	ip, err := netip.ParseAddr(a.Host)
	return ip.Unmap(), err == nil
}

// IsLoopback is false for any name but localhost, since a name can come to mean anything.
func (a Address) IsLoopback() bool {
	ip, _ := a.IP()
	return ip.IsLoopback()
}

// Encrypted reports whether the network has a secret or certificates, without
// which it reaches only nodes on loopback.
func (n *Network) Encrypted() bool { return n.security.kind != kindPlain }
