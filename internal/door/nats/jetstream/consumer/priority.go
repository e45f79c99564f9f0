package consumer

import (
	"crypto/rand"
	"time"

	"example.com/tribus/internal/door/nats/jetstream/consumer/spec"
	"example.com/tribus/internal/router"
)

// pin is the one client that a consumer with the pinned_client policy serves. It is zero if there is none.
type pin struct {
	id, group       string
	since, deadline time.Time
}

// presentPin reports whether an arriving pull may wait. The pinned client's pull renews its pin.
func (ps *pulls) presentPin(p *pull) bool {
	if ps.pin.id == "" || p.PinID == "" {
		return true
	}
	if p.PinID == ps.pin.id {
		ps.pin.deadline = ps.now.Add(ps.config.Load().PinTimeout)
	}
	return p.PinID == ps.pin.id
}

// standsBy reports whether a pull has to wait because another client is pinned.
func (ps *pulls) standsBy(p *pull) bool { return ps.pin.id != "" && p.PinID == "" }

func (ps *pulls) expirePin() {
	if ps.config.Load().PriorityPolicy != spec.PinnedClient {
		ps.pin = pin{}
	} else if ps.pin.id != "" && !ps.now.Before(ps.pin.deadline) {
		ps.unpin(ps.pin.group, "timeout")
	}
}

func (ps *pulls) unpin(group, reason string) {
	ps.pin = pin{}
	ps.adviseUnpinned(group, reason)
}

// send gives a pull a message, and pins its client if the policy asks for one and there is none. It
// reports false if nobody listens for the pull.
func (ps *pulls) send(p *pull, m *router.Message) bool {
	config := ps.config.Load()
	if config.PriorityPolicy != spec.PinnedClient {
		return ps.out.Deliver(p.inbox, m)
	}
	if !ps.service.router.HasInterest(p.inbox) {
		return false
	}
	// A pull that is not JSON names no group, and so cannot be pinned.
	if ps.pin.id == "" && p.Group != "" {
		p.PinID = rand.Text()
		ps.pin = pin{p.PinID, p.Group, ps.now, ps.now.Add(config.PinTimeout)}
		ps.advisePinned(p.Group, p.PinID)
	}
	ps.frame.addHeader("Nats-Pin-Id", []byte(ps.pin.id))
	return ps.out.Deliver(p.inbox, m)
}

// overflows reports whether the consumer is as far behind as a pull demands.
func (ps *pulls) overflows(p *pull, pending uint64) bool {
	return p.MinPending <= 0 && p.MinAckPending <= 0 ||
		p.MinPending > 0 && uint64(p.MinPending) <= pending ||
		p.MinAckPending > 0 && p.MinAckPending <= int64(ps.inFlight)
}

// awaitBacklog asks for a turn when more messages may remain than there were.
func (ps *pulls) awaitBacklog(remaining uint64) {
	t := ps.group.Topic()
	ps.waits.add(t.Notify(t.State().Last+1, ps.kick))
	if o, err := ps.outlook(); err == nil && o.Remaining > remaining {
		ps.kick()
	}
}
