package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"example.com/tribus/internal/cluster/peer"
)

// A pass is what a node shows at the start of each connection, as JSON.
type pass struct {
	Cluster string
	ID      memberID
	Address string
	Boots   bootHistory
}

// gate lets only the members of one cluster talk to each other, each from one process.
type gate struct{ node *Node }

// Pass implements peer.Gate.
func (g gate) Pass() []byte {
	id := g.node.currentIdentity()
	return mustJSON(pass{id.Cluster, g.node.id.Load(), g.node.options.Peers[id.Name], id.Boots})
}

// Admit implements peer.Gate.
func (g gate) Admit(name, service string, shown []byte) error {
	if service == joinService {
		return nil
	}
	var p pass
	if err := json.Unmarshal(shown, &p); err != nil || len(p.Boots) == 0 {
		return errors.New("the node's pass cannot be read")
	}
	n := g.node
	if p.ID == 0 || n.id.Load() == 0 {
		return peer.ErrNotReady
	}
	r := n.roster.Load()
	m, running := r.byID(p.ID), n.links.contactWith(p.ID)
	switch {
	case p.Cluster != n.ClusterID():
		return fmt.Errorf("node %q has the data of another cluster: %s, not %s", name, p.Cluster, n.ClusterID())
	case r.dismissed(p.ID):
		return fmt.Errorf("node %q was removed from the cluster, or replaced: it can return only with an empty data directory", name)
	case m != nil && m.Name != name:
		return fmt.Errorf("node %q has the data of node %q", name, m.Name)
	case m != nil && p.Boots.contradicts(m.Boot):
		return fmt.Errorf("the data directory of node %q is a copy, and the original has run since", name)
	case running.live() && running.boot != p.Boots.last().Nonce:
		return fmt.Errorf("node %q is running already: this one's data directory is a copy", name)
	}
	n.links.welcome(member{Name: name, Address: p.Address, ID: p.ID})
	return nil
}

// refusal returns why the cluster does not take this node, once that is beyond doubt. One node that
// refuses may be the stranger itself, and one that refuses for a moment may not have seen a restart yet.
func (n *Node) refusal() error {
	var refusals []error
	others, accepted := 0, false
	n.links.each(func(l *link) {
		l.mu.Lock()
		defer l.mu.Unlock()
		others, accepted = others+1, accepted || l.contact.mutual()
		if l.refusal != nil && time.Since(l.refusedAt) > 2*silentAfter {
			refusals = append(refusals, l.refusal)
		}
	})
	if accepted || len(refusals) == 0 || len(refusals) < min(2, others) {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrNotAMember, refusals[0])
}
