package mesh

import (
	"net"
	"slices"
	"time"

	"example.com/tribus/internal/router"
)

// Peer describes the link with another node at one moment.
type Peer struct {
	router.LinkStats
	Name, ServerID string
	Address        net.Addr
	Dialed         bool // by this node
	Start          time.Time
	LastActivity   time.Time // of a message either way
	RTT            time.Duration
	PendingBytes   int
	Received       router.Traffic

	// ListInterests returns those that the node has when it is called.
	ListInterests func() []router.Interest
}

// Peers lists, by name, the nodes that this one has a link with and knows the
// interest of.
func (m *Mesh) Peers() (peers []Peer) {
	m.mu.Lock()
	links := slices.Clone(m.links)
	m.mu.Unlock()
	for _, l := range links {
		profile := l.profile.Load()
		if profile == nil {
			continue
		}
		p := Peer{
			LinkStats: l.routes.Stats(), Name: l.neighbour.name, ServerID: profile.ServerID,
			Address: l.conn.RemoteAddr(), Dialed: m.dials(l.neighbour.name), Start: l.started,
			RTT: time.Duration(l.rtt.Load()), PendingBytes: l.carrier.PendingBytes(), ListInterests: l.routes.Interests,
		}
		p.Received, p.LastActivity = l.received.Read()
		p.LastActivity = slices.MaxFunc([]time.Time{p.Start, p.LastActivity, p.LastDelivery}, time.Time.Compare)
		peers = append(peers, p)
	}
	return peers
}
