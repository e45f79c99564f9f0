package model

import (
	"cmp"
	"context"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/cluster"
	"example.com/tribus/internal/cluster/peer"
)

// nodes is what this node's door knows of the others' doors. Each follows a feed from each other one
// (feed.go, link.go), which says where it listens, whether it has a majority, and who is connected to it.
type nodes struct {
	model   *Model
	cluster *cluster.Node
	network *peer.Network
	// addresses outlast a restart, for a node that comes back alone.
	addresses *Table[string]
	echoes    *Table[echoes]
	// draining keeps this node out of routes.
	draining atomic.Bool
	// checks has a place for each question about a transaction that is on its way to another node.
	checks chan struct{}

	mu sync.Mutex
	// address is this node's own, and empty unless it takes clients.
	address string
	links   map[string]*link
	feeds   map[*feed]struct{}
}

func (m *Model) joinNodes(c *cluster.Node) (err error) {
	ns := &nodes{
		model: m, cluster: c, network: c.Network(),
		checks: make(chan struct{}, maxRemoteChecks), links: map[string]*link{}, feeds: map[*feed]struct{}{},
	}
	if ns.addresses, err = OpenTable[string](m, "node"); err != nil {
		return err
	}
	if ns.echoes, err = OpenTable[echoes](m, "echo"); err != nil {
		return err
	}
	m.nodes, m.Consumers.publish, m.Producers.publish = ns, ns.publish, ns.publish
	ns.network.Handle(feedService, ns.serveFeed)
	handleCalls(m, errandService, ns.runErrand)
	handleCalls(m, verdictService, m.ownOutcome)
	m.spawn(func(ctx context.Context) { m.settings.follow(ctx, m.Logger) })
	m.spawn(ns.keepLinks)
	m.spawn(ns.watchSelf)
	return nil
}

// Advertise has other nodes' routes send clients to an address, until withdraw is called. A host that is
// empty stands for the one at which the nodes reach each other.
func (m *Model) Advertise(host string, port uint16) (withdraw func()) {
	ns := m.nodes
	if ns == nil {
		return func() {}
	}
	set := func(address string) {
		ns.mu.Lock()
		defer ns.mu.Unlock()
		ns.address = address
		for f := range ns.feeds {
			f.wake.raise()
		}
	}
	set(net.JoinHostPort(host, strconv.Itoa(int(port))))
	return func() { set("") }
}

// ownAddress is empty unless routes may name this node.
func (ns *nodes) ownAddress() string {
	if ns.draining.Load() {
		return ""
	}
	ns.mu.Lock()
	defer ns.mu.Unlock()
	return ns.address
}

// HasMajority is true on a single node. It stays so through an election, and is false while a node catches up.
func (m *Model) HasMajority() bool { return m.nodes == nil || m.nodes.cluster.Ready() == nil }

// all returns every node of the cluster, in order of name.
func (ns *nodes) all() []Node {
	all := []Node{{Name: ns.network.Name(), Self: true, serving: ns.ownAddress() != "" && ns.model.HasMajority()}}
	for _, name := range ns.network.Nodes() {
		n := Node{Name: name}
		n.Address, _ = ns.addresses.Get(name)
		if b := ns.link(name).lastBeat(); b.Address != "" {
			n.Address, n.serving = b.Address, b.HasMajority
		}
		if host, port, err := net.SplitHostPort(n.Address); err == nil && host == "" {
			host, _, _ = net.SplitHostPort(ns.network.Address(name))
			n.Address = net.JoinHostPort(host, port)
		}
		all = append(all, n)
	}
	slices.SortFunc(all, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// Nodes returns every node of a cluster, whether or not it is up.
func (m *Model) Nodes() []Node {
	if !m.Clustered() {
		return nil
	}
	return m.nodes.all()
}

// watchSelf notes whether this node is being drained, and keeps its address stored.
func (ns *nodes) watchSelf(ctx context.Context) {
	ticker := time.NewTicker(beatInterval)
	defer ticker.Stop()
	for name := ns.network.Name(); ctx.Err() == nil; {
		ns.draining.Store(slices.ContainsFunc(ns.cluster.Status().Members, func(m cluster.MemberStatus) bool {
			return m.Name == name && m.State == cluster.Draining
		}))
		stored, _ := ns.addresses.Get(name)
		if address := ns.ownAddress(); address != "" && address != stored && ns.model.HasMajority() {
			_ = ns.addresses.Put(name, address) // The next tick tries again.
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

// link returns nil for a node that is not in the cluster.
func (ns *nodes) link(name string) *link {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	return ns.links[name]
}

func (ns *nodes) allLinks() []*link {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	return slices.Collect(maps.Values(ns.links))
}

// keepLinks keeps one to each other node, as nodes are added and removed.
func (ns *nodes) keepLinks(ctx context.Context) {
	changed := newSignal()
	defer ns.network.OnNodesChanged(changed.raise)()
	for ctx.Err() == nil {
		names := ns.network.Nodes()
		for _, l := range ns.allLinks() {
			if !slices.Contains(names, l.node) {
				l.close()
			}
		}
		ns.mu.Lock()
		maps.DeleteFunc(ns.links, func(name string, _ *link) bool { return !slices.Contains(names, name) })
		for _, name := range names {
			if ns.links[name] == nil {
				ns.links[name] = ns.startLink(ctx, name)
			}
		}
		ns.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	for _, l := range ns.allLinks() {
		l.close()
	}
}
