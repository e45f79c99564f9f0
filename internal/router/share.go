package router

import (
	"math/rand/v2"
	"slices"
)

// crossing is what one link is to do with the message being routed.
type crossing struct {
	link    *Link
	address Address
}

// shareOut gives m to one member of each queue group, on whichever node, and
// sends it once to each other node that has a use for it.
func (p *Publisher) shareOut(to *match, m *Message, skip *Client) (delivered bool) {
	groups, remotes := to.groups, to.remotes
	for ; len(remotes) > 0 && remotes[0].queue == ""; remotes = remotes[1:] {
		p.work.addressFor(remotes[0], m).Plain = true
	}
	for len(groups) > 0 || len(remotes) > 0 {
		var name string
		if len(remotes) == 0 || len(groups) > 0 && groups[0].name < remotes[0].queue {
			name = groups[0].name
		} else {
			name = remotes[0].queue
		}
		near, far := 0, 0
		for near < len(groups) && groups[near].name == name {
			near++
		}
		for far < len(remotes) && remotes[far].queue == name {
			far++
		}
		delivered = p.offerToOne(p.work.membersOf(groups[:near]), remotes[:far], m, skip) || delivered
		groups, remotes = groups[near:], remotes[far:]
	}
	if len(p.work.crossings) > 0 {
		p.work.cross(to.subject, m)
		return true
	}
	return delivered
}

// membersOf returns the members of groups that share a name, until the next call.
func (w *workspace) membersOf(groups []*queueGroup) []*subscription {
	if len(groups) == 1 {
		return groups[0].members.load()
	}
	w.members = w.members[:0]
	for _, g := range groups {
		w.members = append(w.members, g.members.load()...)
	}
	return w.members
}

// offerToOne gives m to a random member of a queue group. Each has the same
// chance, whether here or on another node. It passes over congested members while
// there are others.
func (p *Publisher) offerToOne(members []*subscription, remotes []*remote, m *Message, skip *Client) bool {
	places := len(members)
	for _, far := range remotes {
		places += int(far.members.Load())
	}
	if places == 0 {
		return false
	}
	start := rand.IntN(places)
	if beyond := start - len(members); beyond >= 0 {
		for start = len(members); start < len(members)+len(remotes)-1; start++ {
			if beyond -= int(remotes[start-len(members)].members.Load()); beyond < 0 {
				break
			}
		}
	}
	for _, evenCongested := range [...]bool{false, true} {
		for i, left := start, len(members)+len(remotes); left > 0; left-- {
			if i < len(members) {
				if s := members[i]; s.client != skip && (evenCongested || !s.client.sink.Congested()) && p.offer(s, m) {
					return true
				}
			} else if far := remotes[i-len(members)]; evenCongested || !far.congested() {
				address := p.work.addressFor(far, m)
				address.Queues = append(address.Queues, far.queueBytes)
				return true
			}
			if i++; i == len(members)+len(remotes) {
				i = 0
			}
		}
	}
	return false
}

// addressFor returns the address under which m will cross to far's node. It is
// valid until the next call.
func (w *workspace) addressFor(far *remote, m *Message) *Address {
	if w.stall != nil && far.lag.Load() != nil {
		w.stall.bytes += len(m.Subject) + len(m.Header) + len(m.Body)
		if !slices.Contains(w.stall.on, awaitable(far)) {
			w.stall.on = append(w.stall.on, far)
		}
	}
	for i := range w.crossings {
		if c := &w.crossings[i]; c.link == far.link {
			return &c.address
		}
	}
	w.crossings = slices.Grow(w.crossings, 1)[:len(w.crossings)+1] // with the list it had before
	c := &w.crossings[len(w.crossings)-1]
	c.link = far.link
	return &c.address
}

// cross sends m over the links that it has been addressed to.
func (w *workspace) cross(route []byte, m *Message) {
	for i := range w.crossings {
		c := &w.crossings[i]
		if w.trace != nil {
			w.trace.recipients = append(w.trace.recipients, Recipient{Node: c.link.node})
		}
		if w.trace == nil || w.trace.deliver {
			c.address.Route = route
			parcel := w.parcelFor(&c.link.outlet)
			w.pack(parcel, c.link.carrier.AppendDelivery(parcel.unlend(), &c.address, m), m)
		}
		*c = crossing{address: Address{Queues: c.address.Queues[:0]}}
	}
	w.crossings = w.crossings[:0]
}
