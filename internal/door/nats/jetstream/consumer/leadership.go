package consumer

import (
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/consumer/spec"
	"example.com/tribus/internal/door/nats/jetstream/nodes"
)

// In a cluster every node has every consumer, and only its stream's leader delivers. On the others it
// stands by, and relays pulls (relay.go).

// followLeadership takes over or steps back if the leader has changed, and reports whether this node
// delivers. It needs the mutex held.
func (c *consumer) followLeadership() bool {
	switch leads := c.group.Topic().Leads(); {
	case leads == c.leading:
	case leads:
		c.takeOver()
	default:
		c.leading = false
		c.audience.dismiss(statusLeadershipChange)
		c.audience = c.newAudience()
	}
	return c.leading
}

// takeOver forgets what this node knew when it last led. The inactive threshold starts afresh, since
// only the last leader knew when the consumer was in use.
func (c *consumer) takeOver() {
	c.leading, c.paused, c.hasSettled, c.lastActive = true, false, false, time.Now()
	c.forgetProgress()
	c.awaitedFlow.Store(0)
	c.service.advise(c.identity, "LEADER_ELECTED", struct {
		event
		nodes.Election
	}{c.event("consumer_leader_elected"), c.service.nodes.Election(c.group.Topic())})
}

// LeaderChanged is for [broker.Listener], and for when a link to another node comes or goes.
func (s *Service) LeaderChanged() {
	s.spawn(func() {
		for _, c := range s.registry.all() {
			c.kick()
		}
	})
}

// GroupChanged follows what any node has done to a consumer. It is for [broker.Listener], in a cluster.
func (s *Service) GroupChanged(g *broker.Group) {
	if g.Config().Name.Door != api.Door {
		return
	}
	if g.Deleted() {
		if c := s.registry.forGroup(g); c != nil {
			c.kick()
		}
		return
	}
	s.loading.Lock()
	defer s.loading.Unlock()
	config, err := spec.Of(g)
	if err != nil {
		s.logger.Error("cannot read a consumer's config", "topic", g.Topic().Name(), "consumer", g.Config().Name.Name, "error", err)
		return
	}
	c := s.registry.add(s.newConsumer(g, config))
	if c.setConfig(config); !s.registry.isExpected(c) {
		c.kick()
	}
}

// otherLeader returns the node that delivers, or "" if that is this one or unknown.
func (c *consumer) otherLeader() string {
	if t := c.group.Topic(); !t.Leads() {
		return t.Leader()
	}
	return ""
}
