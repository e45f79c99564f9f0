package server

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/cluster"
)

const (
	adminAddressService  = "admin-address"
	adminAddressInterval = time.Second
)

// adminPorts finds out where the other nodes take sidecars. It is a remote.Cluster.
type adminPorts struct {
	*cluster.Node
	others atomic.Pointer[[]string]
}

// watchAdminPorts answers the other nodes with own, and asks for theirs until stop is called.
func watchAdminPorts(node *cluster.Node, own netip.AddrPort) (ports *adminPorts, stop func()) {
	ports = &adminPorts{Node: node}
	ports.others.Store(new([]string))
	node.Network().HandleCalls(adminAddressService, func(context.Context, string, []byte) ([]byte, error) {
		return own.MarshalText()
	})
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() { ports.watch(ctx) })
	return ports, func() { cancel(); watching.Wait() }
}

func (p *adminPorts) ID() string       { return p.ClusterID() }
func (p *adminPorts) Others() []string { return *p.others.Load() }

// watch keeps the address of a node that is away, since it may be the one to return.
func (p *adminPorts) watch(ctx context.Context) {
	known := make(map[string]string)
	for tick := time.Tick(adminAddressInterval); ctx.Err() == nil; {
		var others []string
		present := make(map[string]string)
		for _, name := range p.Network().Nodes() {
			if present[name] = p.ask(ctx, name); present[name] == "" {
				present[name] = known[name]
			}
			others = append(others, present[name])
		}
		known = present
		p.others.Store(new(slices.DeleteFunc(others, func(address string) bool { return address == "" })))
		select {
		case <-tick:
		case <-ctx.Done():
		}
	}
}

// ask returns "" if the node does not answer, or has no admin port.
func (p *adminPorts) ask(ctx context.Context, name string) string {
	ctx, cancel := context.WithTimeout(ctx, adminAddressInterval)
	defer cancel()
	answer, _ := p.Network().Call(ctx, name, adminAddressService, nil)
	address, err := netip.ParseAddrPort(string(answer))
	switch {
	case err != nil:
		return ""
	case !address.Addr().IsUnspecified():
		return address.String()
	}
	host, _, _ := net.SplitHostPort(p.Network().Address(name))
	_, port, _ := net.SplitHostPort(address.String())
	return net.JoinHostPort(host, port)
}
