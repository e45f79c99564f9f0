package spec

import (
	"cmp"
	"time"

	"example.com/tribus/internal/door/nats/jetstream/api"
)

const (
	defaultAckWait       = 30 * time.Second
	defaultMaxAckPending = 1000
	defaultMaxWaiting    = 512
	defaultPinTimeout    = 2 * time.Minute
	flowAckHeartbeat     = time.Second
	// DefaultInactiveThreshold is that of a consumer which is not durable.
	DefaultInactiveThreshold = 5 * time.Second
)

// FillDefaults completes a client's config. In pedantic mode, a value that would be corrected or
// taken from the stream is an error instead. maxAckPending is the server's limit, or 0.
func (c *Config) FillDefaults(stream *api.StreamConfig, maxAckPending int, pedantic bool) error {
	limits := stream.ConsumerLimits
	c.DeliverPolicy = cmp.Or(c.DeliverPolicy, DeliverAll)
	c.AckPolicy = cmp.Or(c.AckPolicy, AckNone)
	c.ReplayPolicy = cmp.Or(c.ReplayPolicy, ReplayInstant)
	if c.AckWait == 0 && c.AckPolicy.answersEach() {
		c.AckWait = defaultAckWait
	}
	if pedantic {
		if fault := c.firstCorrection(limits); fault != "" {
			return api.ErrPedantic.With(fault)
		}
	}

	if c.MaxDeliver <= 0 {
		c.MaxDeliver = api.Unlimited
	}
	c.MaxAckPending = cmp.Or(max(c.MaxAckPending, api.Unlimited), limits.MaxAckPending)
	if c.MaxAckPending == 0 && c.AckPolicy != AckNone {
		c.MaxAckPending = min(defaultMaxAckPending, cmp.Or(maxAckPending, defaultMaxAckPending))
	}
	if c.MaxWaiting = max(c.MaxWaiting, 0); c.MaxWaiting == 0 && !c.IsPush() {
		c.MaxWaiting = defaultMaxWaiting
	}
	c.MaxPullBatch, c.MaxPullExpires, c.MaxPullBytes = max(c.MaxPullBatch, 0), max(c.MaxPullExpires, 0), max(c.MaxPullBytes, 0)
	c.Heartbeat = max(c.Heartbeat, 0)
	c.InactiveThreshold = cmp.Or(max(c.InactiveThreshold, 0), limits.InactiveThreshold)
	if c.PinTimeout = max(c.PinTimeout, 0); c.PinTimeout == 0 && c.PriorityPolicy == PinnedClient {
		c.PinTimeout = defaultPinTimeout
	}
	if len(c.Backoff) > 0 {
		c.AckWait = c.Backoff[0]
	}
	if c.AckPolicy == AckFlowControl && !pedantic {
		c.FlowControl, c.Heartbeat = true, flowAckHeartbeat
	}
	return nil
}

func (c *Config) firstCorrection(limits api.ConsumerLimits) string {
	switch {
	case c.MaxDeliver < api.Unlimited:
		return "max_deliver must be set to -1"
	case c.MaxWaiting < 0:
		return "max_waiting must not be negative"
	case c.MaxAckPending < api.Unlimited:
		return "max_ack_pending must be set to -1"
	case c.MaxPullBatch < 0:
		return "max_batch must not be negative"
	case c.MaxPullExpires < 0:
		return "max_expires must not be negative"
	case c.MaxPullBytes < 0:
		return "max_bytes must not be negative"
	case c.Heartbeat < 0:
		return "idle_heartbeat must not be negative"
	case c.InactiveThreshold < 0:
		return "inactive_threshold must not be negative"
	case c.PinTimeout < 0:
		return "priority_timeout must not be negative"
	case len(c.Backoff) > 0 && c.AckWait != c.Backoff[0]:
		return "first backoff value has to equal batch AckWait"
	case c.MaxAckPending == 0 && limits.MaxAckPending > 0:
		return "max_ack_pending must be set if it's configured in stream limits"
	case c.InactiveThreshold == 0 && limits.InactiveThreshold > 0:
		return "inactive_threshold must be set if it's configured in stream limits"
	}
	return ""
}
