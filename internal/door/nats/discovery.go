package nats

import (
	"cmp"
	"net"
	"net/netip"
	"strconv"

	"example.com/tribus/internal/door/nats/mesh"
	"example.com/tribus/internal/door/nats/wire"
)

// Profile returns what other nodes are told of a server that listens at the given
// addresses. One that is zero is closed.
func (o Options) Profile(clients, webSocket netip.AddrPort) mesh.Profile {
	p := mesh.Profile{ServerID: o.ServerID}
	if o.NoAdvertise {
		return p
	}
	p.URLs = mesh.URLs{TCP: reachableAt(clients), WebSocket: reachableAt(webSocket)}
	if o.AdvertiseHost != "" && clients.IsValid() {
		port := cmp.Or(o.AdvertisePort, int(clients.Port()))
		p.URLs.TCP = []string{net.JoinHostPort(o.AdvertiseHost, strconv.Itoa(port))}
	}
	return p
}

// reachableAt spells out "every interface", as nats-server does.
func reachableAt(listener netip.AddrPort) (urls []string) {
	if !listener.IsValid() {
		return nil
	}
	if !listener.Addr().IsUnspecified() {
		return []string{listener.String()}
	}
	addresses, _ := net.InterfaceAddrs() // with none, clients are told of none
	for _, address := range addresses {
		prefix, err := netip.ParsePrefix(address.String())
		if ip := prefix.Addr(); err == nil && ip.IsGlobalUnicast() && (ip.Is4() || listener.Addr().Is6()) {
			urls = append(urls, netip.AddrPortFrom(ip, listener.Port()).String())
		}
	}
	return urls
}

// describeCluster adds where else the client can connect, the way that it has here.
func (c *conn) describeCluster(info *wire.Info) {
	o := &c.server.options
	if o.Mesh == nil {
		return
	}
	info.Cluster = o.ClusterName
	switch {
	case o.NoAdvertise:
	case c.overWebSocket():
		info.ConnectURLs = o.Mesh.URLs().WebSocket
	default:
		info.ConnectURLs = o.Mesh.URLs().TCP
	}
}

// updateClients tells them of lame duck mode, and of nodes that have come or gone.
func (s *Server) updateClients() {
	for _, c := range s.openConns() {
		c.updateInfo()
	}
}
