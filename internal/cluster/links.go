package cluster

import (
	"encoding/binary"
	"maps"
	"slices"
	"sync"
	"time"

	"go.etcd.io/raft/v3/raftpb"
)

// links is the node's address book, with a link to each other member.
type links struct {
	node *Node
	// refreshing keeps an older book from replacing a newer.
	refreshing sync.Mutex

	mu     sync.Mutex
	byName map[string]*link
	names  map[memberID]string
	// guests are the members that have been in touch, as they described themselves. One may be newer than
	// this node's roster, or have moved, and yet be its leader.
	guests map[memberID]member
}

// adoptRoster takes a roster, which may be nil, if it is newer than the node's.
func (n *Node) adoptRoster(next *roster) {
	for old := n.roster.Load(); next != nil && next.Version > old.Version; old = n.roster.Load() {
		if !n.roster.CompareAndSwap(old, next) {
			continue
		}
		for _, m := range old.Members {
			if m.ID != 0 && next.dismissed(m.ID) && n.links.hears(m.Name, m.ID) {
				n.options.Network.Disconnect(m.Name)
			}
		}
		n.links.refresh()
	}
}

func (ls *links) welcome(guest member) {
	ls.mu.Lock()
	known := ls.guests[guest.ID].Address == guest.Address
	if ls.guests == nil {
		ls.guests = map[memberID]member{}
	}
	ls.guests[guest.ID] = guest
	ls.mu.Unlock()
	if !known {
		ls.refresh()
	}
}

// refresh makes the links and the network's addresses follow the roster.
func (ls *links) refresh() {
	ls.refreshing.Lock()
	defer ls.refreshing.Unlock()
	n := ls.node
	if n.id.Load() == 0 {
		n.options.Network.SetAddresses(n.options.Peers)
		return
	}
	r := n.roster.Load()
	addresses, names := map[string]string{}, map[memberID]string{}
	note := func(m member) {
		if m.ID == 0 {
			return
		}
		names[m.ID] = m.Name
		// Nodes may know each other by different addresses, so this one's own comes first unless it is stale.
		if addresses[m.Name] = n.options.Peers[m.Name]; addresses[m.Name] == "" || slices.Contains(m.Former, addresses[m.Name]) {
			addresses[m.Name] = m.Address
		}
	}
	ls.mu.Lock()
	maps.DeleteFunc(ls.guests, func(id memberID, _ member) bool { return r.dismissed(id) })
	for _, m := range r.Members {
		if guest, met := ls.guests[m.ID]; met {
			m.moveTo(guest.Address)
		}
		note(m)
	}
	for id, m := range ls.guests {
		if id >= r.NextID {
			note(m)
		}
	}
	delete(addresses, n.Name())
	old := ls.byName
	ls.byName, ls.names = map[string]*link{}, names
	var added []*link
	for name := range addresses {
		if ls.byName[name] = old[name]; old[name] == nil {
			ls.byName[name] = newLink(n, name)
			added = append(added, ls.byName[name])
		}
		delete(old, name)
	}
	ls.mu.Unlock()
	n.options.Network.SetAddresses(addresses)
	for _, l := range old {
		l.cancel()
	}
	for _, l := range added {
		n.spawn(l.run)
	}
}

func (ls *links) named(name string) *link {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return ls.byName[name]
}

func (ls *links) nameOf(id memberID) string {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return ls.names[id]
}

func (ls *links) each(visit func(*link)) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for _, l := range ls.byName {
		visit(l)
	}
}

// contactWith returns what was last heard from a member, or the zero value.
func (ls *links) contactWith(id memberID) contact {
	if l := ls.named(ls.nameOf(id)); l != nil {
		if c := l.lastContact(); c.id == id {
			return c
		}
	}
	return contact{}
}

// hears reports whether the node of a name was last heard as a given member.
func (ls *links) hears(name string, id memberID) bool {
	l := ls.named(name)
	return l != nil && l.lastContact().id == id
}

// reaches reports whether a member and this node hear each other.
func (ls *links) reaches(id memberID) bool {
	return id == ls.node.id.Load() || ls.contactWith(id).mutual()
}

func (ls *links) heardWithin(id memberID, d time.Duration) bool {
	return id == ls.node.id.Load() || time.Since(ls.contactWith(id).heardAt) < d
}

func (ls *links) appliedBy(id memberID, shard Shard) uint64 { return ls.contactWith(id).applied[shard] }

// send queues a frame for a member, unless there is no connection or it is too far behind. It goes at
// the next flush.
func (ls *links) send(to memberID, kind byte, shard Shard, appendBody func([]byte) []byte) bool {
	l := ls.named(ls.nameOf(to))
	return l != nil && l.send(kind, shard, appendBody)
}

func (ls *links) sendRaft(shard Shard, m *raftpb.Message) bool {
	return ls.send(m.GetTo(), frameRaft, shard, func(dst []byte) []byte {
		return appendMessage(dst, m)
	})
}

func (ls *links) flush() { ls.each((*link).flush) }

// greet tells each node, once a tick, that this one is there.
func (ls *links) greet() {
	n := ls.node
	own := greeting{id: n.id.Load(), boot: n.boot.Nonce, unwilling: n.unwilling(), applied: map[Shard]uint64{}}
	for _, r := range n.replicas {
		at, _ := r.log.position()
		own.applied[r.shard] = at.index
	}
	ls.each(func(l *link) {
		own.hearsYou = l.lastContact().live()
		l.send(frameGreeting, 0, own.append)
	})
}

func appendFrame(dst []byte, kind byte, shard Shard, appendBody func([]byte) []byte) []byte {
	start := len(dst)
	dst = appendBody(binary.LittleEndian.AppendUint16(append(dst, 0, 0, 0, 0, kind), uint16(shard)))
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}
