package model

import (
	"slices"
	"strconv"
)

// A Node is one node of a cluster, as clients reach it.
type Node struct {
	Name string
	// Address is the host and port of its main listener. It is empty if that is not known, and for Self.
	Address string
	// Self is true of the node that is asked.
	Self bool
	// serving means that it is heard from, and has a majority.
	serving bool
}

// A Layout says where routes send clients.
//
// Clients know one address for each broker name, and get round a dead one by sending under another
// name. Some do not say under which name they pull. So all queues are read under the broker's own name,
// and each further node adds an alias under which the same queues are written. The number of names does
// not depend on which nodes are up, so neither does the queue that a producer's selector picks.
type Layout struct {
	// Master has the broker's name.
	Master Node
	// Aliases has the node that stands behind each alias.
	Aliases []Node
	// Others are the nodes besides Master that clients are sent to, once each.
	Others []Node
}

// Alias returns the name of one of a Layout's Aliases.
func (m *Model) Alias(i int) string { return m.BrokerName + "-write" + strconv.Itoa(i+1) }

// Layout returns this node's view, which is the same on all that have a majority and hear each other.
func (m *Model) Layout() Layout {
	if !m.Clustered() {
		return Layout{Master: Node{Self: true}}
	}
	return layOut(m.nodes.all())
}

// layOut takes every node of the cluster, in order of name.
func layOut(all []Node) Layout {
	usable := slices.DeleteFunc(slices.Clone(all), func(n Node) bool { return !n.serving })
	if len(usable) == 0 {
		// This node is cut off, or the others are down. Only in the first case can clients be served at
		// all, so they are sent to where the others were last known to be.
		usable = slices.DeleteFunc(slices.Clone(all), func(n Node) bool { return n.Self || n.Address == "" })
		usable = append(usable, all[slices.IndexFunc(all, func(n Node) bool { return n.Self })])
	}
	l := Layout{Master: usable[0], Others: usable[1:]}
	// The master stands behind no alias if another can, since tools add up what each name reports.
	standIns := l.Others
	if len(standIns) == 0 {
		standIns = usable
	}
	for i, n := range all[1:] {
		if !slices.Contains(standIns, n) {
			// A producer tries three names in a row, so a stand-in should not be the next name's node too.
			n = standIns[(i+len(standIns)/2)%len(standIns)]
		}
		l.Aliases = append(l.Aliases, n)
	}
	return l
}
