// Package mesh joins the routers of a cluster's nodes, so that core NATS works
// across them. It needs no leader and no majority.
//
// Each pair of nodes has one connection, which the one with the lesser name opens.
// Both begin by telling all their interest, and then each change of it. When the
// connection breaks, they forget each other's interest, and what was on its way is lost.
//
// Invariants:
//  1. Interest and messages share the connection, so each keeps its place.
//  2. A link's reader waits for nothing but its connection.
//  3. A node that is silent or too far behind loses its link, and delays no other.
package mesh

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"

	"example.com/tribus/internal/cluster/peer"
	"example.com/tribus/internal/router"
)

const service = "nats"

// Options configure a Mesh. Network and Router are required.
type Options struct {
	Network *peer.Network
	Router  *router.Router
	Logger  *slog.Logger
	Self    Profile
}

func (o Options) withDefaults() Options {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	return o
}

// Mesh is one node's links to the others. Its methods are safe for concurrent use.
type Mesh struct {
	options Options
	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	unwatch func()
	running sync.WaitGroup
	changes chan struct{} // holds a token if the URLs may have changed

	introducing sync.Mutex // makes the latest profile the last that a link is sent

	mu         sync.Mutex // guards the rest, and orders the end of ctx with additions to running
	self       Profile
	neighbours map[string]*neighbour
	links      []*link // by name
	watchers   []func()
}

// New starts to link with every node of the network, now and as that changes.
func New(options Options) *Mesh {
	m := &Mesh{options: options.withDefaults(), self: options.Self, changes: make(chan struct{}, 1), neighbours: make(map[string]*neighbour)}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	m.running.Go(m.tellWatchers)
	options.Network.Handle(service, m.accept)
	m.unwatch = options.Network.OnNodesChanged(m.followNodes)
	m.followNodes()
	return m
}

// Close sends what is pending, ends the links, and waits for the services that
// are at work on forwarded messages.
func (m *Mesh) Close() {
	m.unwatch()
	m.mu.Lock()
	m.cancel()
	m.mu.Unlock()
	m.running.Wait()
}

// followNodes dials the nodes that are this one's to dial, and no others.
func (m *Mesh) followNodes() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ctx.Err() != nil {
		return
	}
	names := m.options.Network.Nodes()
	for name, n := range m.neighbours {
		if n.stopDialing != nil && !slices.Contains(names, name) {
			n.stopDialing()
			n.stopDialing = nil
		}
	}
	for _, name := range names {
		if n := m.neighbour(name); m.dials(name) && n.stopDialing == nil {
			var ctx context.Context
			ctx, n.stopDialing = context.WithCancel(m.ctx)
			m.running.Go(func() { n.dial(ctx) })
		}
	}
}

func (m *Mesh) dials(name string) bool { return m.options.Network.Name() < name }

// neighbour needs mu.
func (m *Mesh) neighbour(name string) *neighbour {
	if m.neighbours[name] == nil {
		m.neighbours[name] = &neighbour{mesh: m, name: name, lanes: make(map[uint32]*lane), busy: make(map[*lane]struct{})}
	}
	return m.neighbours[name]
}

func (m *Mesh) accept(from string, conn net.Conn) {
	m.mu.Lock()
	if m.ctx.Err() != nil {
		m.mu.Unlock()
		return
	}
	n := m.neighbour(from)
	m.running.Add(1)
	m.mu.Unlock()
	defer m.running.Done()
	n.serve(m.ctx, conn)
}

// add lists a link, and sends it this node's profile.
func (m *Mesh) add(l *link) {
	m.introducing.Lock()
	defer m.introducing.Unlock()
	m.mu.Lock()
	m.links = append(m.links, l)
	slices.SortFunc(m.links, func(a, b *link) int { return strings.Compare(a.neighbour.name, b.neighbour.name) })
	self := m.self
	m.mu.Unlock()
	l.introduce(self)
}

func (m *Mesh) remove(l *link) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.links = slices.DeleteFunc(m.links, func(other *link) bool { return other == l })
	m.noteChange()
}
