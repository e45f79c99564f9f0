package door

import (
	"errors"
	"net"
	"net/netip"
	"strings"
)

// The reasons for which CheckBrowser refuses a request. Both deserve a 403.
var (
	ErrForeignOrigin = errors.New("requests from web pages of another origin are refused")
	ErrForeignHost   = errors.New("this server listens on loopback, so the Host header must be localhost or an IP address")
)

// CheckBrowser keeps web pages from using a visitor's browser to reach an HTTP
// door. It takes a request's Host and Origin headers, empty when absent, and
// whether the listener is bound to loopback. It keeps neither string.
//
// A page of another origin gives itself away in Origin. A page that has pointed
// its own DNS name at 127.0.0.1 counts as the same origin, and gives itself away
// in Host. Off loopback there is no telling which names are ours.
func CheckBrowser(host, origin string, loopback bool) error {
	if loopback && canBeRebound(host) {
		return ErrForeignHost
	}
	if origin == "" {
		return nil
	}
	scheme, originHost, _ := strings.Cut(origin, "://")
	if scheme != "http" && scheme != "https" || !strings.EqualFold(originHost, host) {
		return ErrForeignOrigin
	}
	return nil
}

// IsLoopback reports whether a listener's address is reachable only from this
// machine.
func IsLoopback(addr net.Addr) bool {
	tcp, ok := addr.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback()
}

// canBeRebound reports whether a Host header holds a name that someone else's
// DNS server could answer for.
func canBeRebound(host string) bool {
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
		host = host[:colon]
	}
	if host == "" || strings.EqualFold(strings.TrimSuffix(host, "."), "localhost") {
		return false
	}
	_, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return err != nil
}
