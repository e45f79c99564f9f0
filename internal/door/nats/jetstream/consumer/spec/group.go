package spec

import (
	"encoding/json"
	"strings"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
)

// endlessLease is for a subscriber that gets a message again only by resetting its consumer.
const endlessLease = 100 * 365 * 24 * time.Hour

// ForBroker returns the settings of the group that is a valid config's consumer.
func (c *Config) ForBroker() broker.GroupConfig {
	g := broker.GroupConfig{
		Name: broker.GroupName{Door: api.Door, Name: c.Name}, Filter: c.Filter(), Acks: broker.AckNone,
		Transient: c.Durable == "", Volatile: c.MemoryStorage, Door: api.Encode(c),
	}
	if c.AckPolicy == AckNone {
		return g
	}
	if g.Acks = broker.AckEach; c.AckPolicy.Cumulative() {
		g.Acks = broker.AckThrough
	}
	g.AckWait, g.Backoff = c.AckWait, c.Backoff
	if c.AckPolicy == AckFlowControl {
		g.AckWait = endlessLease
	}
	g.MaxAttempts, g.MaxInFlight = max(c.MaxDeliver, 0), max(c.MaxAckPending, 0)
	g.DeadLetterTopic = c.Metadata[DeadLetterKey]
	if order := c.Metadata[orderByKey]; order == orderBySubject {
		g.OrderBySubject = true
	} else {
		g.OrderByHeader = strings.TrimPrefix(order, orderByHeaderPrefix)
	}
	return g
}

// Of returns the config from which a group was made.
func Of(g *broker.Group) (*Config, error) {
	c := new(Config)
	return c, json.Unmarshal(g.Config().Door, c)
}
