package router

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// ErrNoLink means that another node cannot be reached at present.
var ErrNoLink = errors.New("no link to that node")

// Carrier takes what a [Link] sends to the other node. Any goroutine may call it.
type Carrier interface {
	Output

	// AppendDelivery and AppendForward append the part of a frame that comes
	// before m's body. The router adds the body and a CRLF.
	AppendDelivery(dst []byte, to *Address, m *Message) []byte
	AppendForward(dst []byte, f Forwarding, m *Message) []byte

	// Advertise notes a change of interest, which must reach the other node before
	// anything staged later. A Stage of no parts sends it. It is called with the
	// router locked, so it does no I/O.
	Advertise(Interest)

	// AwaitService counts bytes that a client has forwarded, and waits while it is
	// too far ahead of the other node.
	AwaitService(lane uint32, bytes int)

	// Sync is [Router.Sync].
	Sync(ctx context.Context) error
}

// Address says which of a node's subscribers get a message.
type Address struct {
	Route  []byte   // the subject that their patterns match
	Plain  bool     // all that are in no queue group
	Queues [][]byte // one member of each of these
}

// Link is one connection to another node, and that node's interest. Unless they
// say otherwise, its methods are for the goroutine that reads the connection.
type Link struct {
	outlet
	node    string
	number  uint64
	carrier Carrier
	arrived Publisher
	remotes map[remoteKey]*remote // changed under Router.mu
}

// NewLink joins a node that has no open link, and advertises all present interest
// to it.
func (r *Router) NewLink(name string, carrier Carrier) *Link {
	l := &Link{node: name, carrier: carrier, arrived: Publisher{router: r}, remotes: make(map[remoteKey]*remote)}
	r.mu.Lock()
	l.open(r, carrier)
	r.linksMade++
	l.number = r.linksMade
	r.index.each(func(n *node) { n.advertiseAll(carrier) })
	r.links.add(l)
	r.mu.Unlock()
	r.tellLinkWatches()
	return l
}

// Deliver gives a message from the other node to this one's subscribers.
func (l *Link) Deliver(to *Address, m *Message) {
	p := &l.arrived
	w := p.workspace()
	w.sent.update(p.router, to.Route)
	w.message = *m
	if to.Plain {
		for _, n := range w.sent.nodes {
			for s := n.first.Load(); s != nil; s = s.next.Load() {
				p.offer(s, &w.message)
			}
			p.watchLag(party{node: n})
		}
	}
	for _, name := range to.Queues {
		groups := w.sent.groupsNamed(name)
		p.offerToOne(w.membersOf(groups), nil, &w.message, nil)
		for _, g := range groups {
			p.watchLag(party{group: g})
		}
	}
	w.returnLoans()
}

func (m *match) groupsNamed(name []byte) []*queueGroup {
	start := 0
	for start < len(m.groups) && m.groups[start].name != string(name) {
		start++
	}
	end := start
	for end < len(m.groups) && m.groups[end].name == string(name) {
		end++
	}
	return m.groups[start:end]
}

// Flush is [Publisher.Flush] for what has arrived. It never waits for a client.
func (l *Link) Flush() { l.arrived.Flush() }

// Close forgets the other node's interest. The link is not used again.
func (l *Link) Close() {
	r := l.arrived.router
	r.mu.Lock()
	r.links.remove(l)
	r.mu.Unlock()
	for key := range l.remotes {
		_ = l.Learn(Interest{Pattern: key.pattern, Queue: key.queue}) // it was valid when it was learned
	}
	l.Flush()
	r.mu.Lock()
	r.vacated = append(r.vacated, l.seat)
	r.mu.Unlock()
	r.tellLinkWatches()
}

// LinkStats describe one link.
type LinkStats struct {
	Number       uint64 // see [Router.Link]
	Interests    int    // of the other node
	Sent         Traffic
	LastDelivery time.Time // zero before the first
}

// Stats may be called from any goroutine.
func (l *Link) Stats() (stats LinkStats) {
	stats.Sent, stats.LastDelivery = l.delivered.Read()
	l.arrived.router.mu.Lock()
	defer l.arrived.router.mu.Unlock()
	stats.Number, stats.Interests = l.number, len(l.remotes)
	return stats
}

// Interests lists the other node's in no order. It may be called from any goroutine.
func (l *Link) Interests() []Interest {
	l.arrived.router.mu.Lock()
	defer l.arrived.router.mu.Unlock()
	list := make([]Interest, 0, len(l.remotes))
	for key, far := range l.remotes {
		list = append(list, Interest{key.pattern, key.queue, int(far.members.Load()), far.lag.Load() != nil})
	}
	return list
}

func (r *Router) linkTo(node string) *Link {
	links := r.links.load()
	if i := slices.IndexFunc(links, func(l *Link) bool { return l.node == node }); i >= 0 {
		return links[i]
	}
	return nil
}

// Link returns 0 while there is no link to node. Otherwise it returns a number
// that changes whenever something sent in either direction may have been lost.
func (r *Router) Link(node string) uint64 {
	if l := r.linkTo(node); l != nil {
		return l.number
	}
	return 0
}

// WatchLinks calls changed after what [Router.Link] returns for some node has
// changed. Calls can overlap, and come just after stop. changed must not block.
func (r *Router) WatchLinks(changed func()) (stop func()) {
	return enlist(r, &r.linkWatches, &changed)
}

// enlist keeps item in one of r's lists until stop is called.
func enlist[T comparable](r *Router, list *snapshot[T], item T) (stop func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	list.add(item)
	return sync.OnceFunc(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		list.remove(item)
	})
}

func (r *Router) tellLinkWatches() {
	for _, changed := range r.linkWatches.load() {
		(*changed)()
	}
}

// Sync returns once node has taken in every change of interest, delivery and
// forwarded message that was flushed here before, and has run their hooks. It
// returns [ErrNoLink] if there is no link, or when that breaks.
func (r *Router) Sync(ctx context.Context, node string) error {
	if l := r.linkTo(node); l != nil {
		return l.carrier.Sync(ctx)
	}
	return ErrNoLink
}
