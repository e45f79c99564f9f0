package config

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"strings"
)

// ResolveHosts returns the address that each open door binds to. It refuses an
// address off loopback unless that door has credentials or may be insecure.
// Listeners must bind to the result, not to the name, which could resolve
// differently a second time.
func (c *Config) ResolveHosts() (map[Door]netip.Addr, error) {
	hosts := make(map[Door]netip.Addr)
	for _, door := range c.Doors {
		override := c.Overrides[door]
		host := cmp.Or(override.Host, c.Host)
		addr, err := resolve(host)
		if err != nil {
			return nil, fmt.Errorf("host %q of the %s door is not an IP address or a known name: %w", host, door, err)
		}
		guarded := door == Dapr && c.App.DaprAPIToken != ""
		if insecure := *cmp.Or(override.Insecure, &c.Insecure); !addr.IsLoopback() && !insecure && !guarded {
			return nil, fmt.Errorf("the %[1]s door would listen on %[2]s, where anyone who can reach it has full access without credentials: "+
				"allow that with --%[1]s-insecure, or with --insecure for every door", door, addr)
		}
		hosts[door] = addr
	}
	if c.Opens(Nodes) {
		addr, err := c.Cluster.listenHost(c.Host)
		if err != nil {
			return nil, err
		}
		hosts[Nodes] = addr
	}
	return hosts, nil
}

func resolve(host string) (netip.Addr, error) {
	if host == "" {
		return netip.Addr{}, &net.AddrError{Err: "use 0.0.0.0 for every interface"}
	}
	ip, err := net.ResolveIPAddr("ip", strings.Trim(host, "[]"))
	if err != nil {
		return netip.Addr{}, err
	}
	addr, ok := netip.AddrFromSlice(ip.IP)
	if !ok {
		return netip.Addr{}, &net.AddrError{Err: "no address"}
	}
	return addr.Unmap().WithZone(ip.Zone), nil
}
