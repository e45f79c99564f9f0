package consumer

import (
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/reply"
	"example.com/tribus/internal/router"
)

// session is what one connection has done to consumers in the present read.
type session struct {
	// recent spares a run of acks and pulls the search for their consumer.
	recent *consumer
	// leader is the node that delivers for recent, or "" if that is this one or unknown.
	leader string
	// answered is whether recent has had an answer to a delivery, and highestAck the highest ack.
	answered   bool
	highestAck broker.Seq
	pulls      []addressedPull
}

type addressedPull struct {
	to *consumer
	*pull
}

// sessionOf asks for the gatherer's value first, so that its hook runs first: a pull then finds the
// messages that were handed back earlier in the same read.
func (s *Service) sessionOf(p *router.Publisher) (*reply.Pending, *session) {
	pending := s.replies.Of(p)
	return pending, s.sessions.Of(p)
}

// find returns the consumer with a key, or nil.
func (se *session) find(r *registry, key []byte) *consumer {
	if se.recent == nil || se.recent.key != string(key) {
		se.reportAnswers()
		if se.recent, se.leader = r.find(key), ""; se.recent != nil {
			se.leader = se.recent.otherLeader()
		}
	}
	return se.recent
}

func (se *session) reportAnswers() {
	if se.answered {
		se.recent.lastAck.Store(time.Now().UnixNano())
		if highest := &se.recent.highestAck; uint64(se.highestAck) > highest.Load() {
			highest.Store(uint64(se.highestAck))
		}
		se.answered, se.highestAck = false, 0
	}
}

// pull refuses a request at once, relays it, or keeps it for the end of the read.
func (se *session) pull(from *router.Publisher, c *consumer, inbox, body []byte) {
	if len(inbox) == 0 {
		return
	}
	if p, refusal := parsePull(c.config.Load(), inbox, body); refusal != "" {
		from.Send(refusal.message(inbox))
	} else if se.leader == "" || !c.relayPull(from, p) {
		se.pulls = append(se.pulls, addressedPull{c, p})
	}
}

func endRead(from *router.Publisher, se *session) {
	se.reportAnswers()
	for _, p := range se.pulls {
		if refusal := p.to.arrivals.add(p.pull); refusal != "" {
			p.to.service.refuseArrival(from, p.pull, p.to.key, refusal)
		}
		p.to.kick()
	}
	*se = session{}
}
