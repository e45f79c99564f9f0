package consumer

import (
	"bytes"
	"encoding/json"
	"strconv"
	"sync"
	"time"

	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/router"
)

// A node that does not lead a consumer's stream sends its clients' pulls to the leader, which delivers
// straight to their inboxes. It keeps a ticket for each until the leader reports its end, so that it can
// tell exactly the pulls that still wait when that leader is replaced or cut off.

// The services that consumers offer other nodes.
const (
	ackService     = "jetstream.ack"
	flowService    = "jetstream.flow"
	pullService    = "jetstream.pull"
	pullEndService = "jetstream.pull-end"
)

// relay is the pulls of this node's clients that wait on another.
type relay struct {
	mu      sync.Mutex
	tickets map[uint64]ticket
}

type ticket struct {
	inbox []byte
	node  string
	link  uint64
}

// ticketSubject is "<stream>.<consumer>.<number>".
func ticketSubject(key []byte, number uint64) []byte {
	return strconv.AppendUint(append(key, '.'), number, 10)
}

func parseTicket(subject []byte) (key []byte, number uint64) {
	dot := max(bytes.LastIndexByte(subject, '.'), 0)
	number, _ = strconv.ParseUint(string(bytes.TrimPrefix(subject[dot:], []byte{'.'})), 10, 64)
	return subject[:dot], number
}

// relayPull sends a pull to the leader, and reports whether it could.
func (c *consumer) relayPull(out *router.Publisher, p *pull) bool {
	r := &c.relay
	// The leader is read under the mutex, so that a turn which follows a change finds the ticket.
	r.mu.Lock()
	defer r.mu.Unlock()
	t := ticket{inbox: p.inbox, node: c.group.Topic().Leader()}
	if t.link = c.service.router.Link(t.node); t.link == 0 || len(r.tickets) >= maxArrivals || c.group.Deleted() {
		return false
	}
	if !p.deadline.IsZero() {
		p.Expires = min(p.Expires, max(time.Until(p.deadline), 1))
	}
	number := c.service.lastTicket.Add(1)
	if !out.Forward(t.node, pullService, &router.Message{Subject: ticketSubject([]byte(c.key), number), Reply: p.inbox, Body: api.Encode(p)}) {
		return false
	}
	if r.tickets == nil {
		r.tickets = map[uint64]ticket{}
	}
	r.tickets[number] = t
	return true
}

// handleRelayedPull takes a pull that another node has checked.
func (s *Service) handleRelayedPull(from *router.Publisher, m *router.Message) bool {
	key, number := parseTicket(m.Subject)
	p := &pull{inbox: bytes.Clone(m.Reply), quietSince: time.Now(), origin: from.Origin(), ticket: number}
	_, se := s.sessionOf(from)
	c := se.find(&s.registry, key)
	if c == nil || json.Unmarshal(m.Body, p) != nil {
		// One of the two nodes is behind. The client asks again.
		s.refuseArrival(from, p, string(key), statusLeadershipChange)
		return true
	}
	p.setDeadline()
	se.pulls = append(se.pulls, addressedPull{c, p})
	return true
}

// refuseArrival turns a pull away on the goroutine that brought it. The publisher of one that was relayed
// may forward nothing, so the report goes through another.
func (s *Service) refuseArrival(out *router.Publisher, p *pull, key string, why status) {
	if p.origin != "" {
		out = s.router.NewPublisher()
		defer out.Flush()
	}
	p.turnAway(out, key, why)
}

// reportEnd tells the node that relayed a pull, if one did, that it waits no more, and what to tell its
// client if anything.
func (p *pull) reportEnd(out *router.Publisher, key string, s status) {
	if p.origin != "" {
		out.Forward(p.origin, pullEndService, &router.Message{Subject: ticketSubject([]byte(key), p.ticket), Body: []byte(s)})
	}
}

func (s *Service) handlePullEnd(from *router.Publisher, m *router.Message) bool {
	key, number := parseTicket(m.Subject)
	c := s.registry.find(key)
	if c == nil {
		return true
	}
	c.relay.mu.Lock()
	t, waiting := c.relay.tickets[number]
	delete(c.relay.tickets, number)
	c.relay.mu.Unlock()
	if waiting && len(m.Body) > 0 {
		from.Send(status(m.Body).message(t.inbox))
	}
	return true
}

// recallPulls ends the relayed pulls that are lost. It needs the mutex held.
func (c *consumer) recallPulls(why status, lost func(ticket) bool) {
	c.relay.mu.Lock()
	defer c.relay.mu.Unlock()
	for number, t := range c.relay.tickets {
		if lost(t) {
			delete(c.relay.tickets, number)
			c.out.Send(why.message(t.inbox))
		}
	}
}

func (c *consumer) stranded(t ticket) bool {
	return t.node != c.group.Topic().Leader() || t.link != c.service.router.Link(t.node)
}

// standBy is the turn of a node that does not lead. It holds pulls through an election, since a client
// that is turned away asks again at once.
func (c *consumer) standBy() {
	leader := c.group.Topic().Leader()
	elsewhere := leader != "" && leader != c.service.nodes.Self()
	var held []*pull
	for _, p := range c.arrivals.take(false) {
		switch giveUpAt := p.quietSince.Add(api.LeaderPatience); {
		case p.origin == "" && c.relayPull(c.out, p):
		case p.origin != "" && elsewhere, !c.now.Before(giveUpAt):
			p.turnAway(c.out, c.key, statusLeadershipChange)
		case !p.deadline.IsZero() && !c.now.Before(p.deadline):
			c.out.Send(statusTimeout.message(p.inbox, p.shortfall()...))
			p.reportEnd(c.out, c.key, "")
		default:
			held = append(held, p)
			c.waits.until(giveUpAt)
			c.waits.until(p.deadline)
		}
	}
	c.arrivals.putBack(held)
}
