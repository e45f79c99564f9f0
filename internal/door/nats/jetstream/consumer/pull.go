package consumer

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"sync"
	"time"

	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/consumer/spec"
	"example.com/tribus/internal/router"
)

const (
	pullPrefix  = api.Prefix + "CONSUMER.MSG.NEXT."
	maxPriority = 9
	// maxArrivals bounds the pulls that a consumer has yet to look at.
	maxArrivals = 1 << 16
)

// pull is a request for messages. Batch and MaxBytes count down as it is served.
type pull struct {
	Batch     int           `json:"batch"`
	MaxBytes  int           `json:"max_bytes"`
	Expires   time.Duration `json:"expires"`
	NoWait    bool          `json:"no_wait"`
	Heartbeat time.Duration `json:"idle_heartbeat"`

	Group         string `json:"group"`
	MinPending    int64  `json:"min_pending"`
	MinAckPending int64  `json:"min_ack_pending"`
	PinID         string `json:"id"`
	Priority      int    `json:"priority"`

	inbox []byte
	// deadline is zero for a pull that does not expire.
	deadline, quietSince time.Time
	served               bool
	// origin is the node that relayed the pull, if one did, and ticket its number there.
	origin string
	ticket uint64
}

func (s *Service) handlePull(p *router.Publisher, m *router.Message) bool {
	_, se := s.sessionOf(p)
	c := se.find(&s.registry, m.Subject[len(pullPrefix):])
	if c == nil {
		return false
	}
	if len(m.Reply) > 0 && len(m.Header) > 0 && api.RequiresHigherLevel(m.Header) {
		p.Send(statusRequiredLevel.message(m.Reply))
	} else {
		se.pull(p, c, m.Reply, m.Body)
	}
	return true
}

// parsePull returns a pull, or else why it is refused.
func parsePull(config *spec.Config, inbox, body []byte) (*pull, status) {
	if config.IsPush() {
		return nil, statusPushBased
	}
	p := &pull{inbox: slices.Clone(inbox), quietSince: time.Now()}
	if body = bytes.TrimSpace(body); len(body) == 0 || body[0] != '{' {
		var err error
		if p.Batch, err = strconv.Atoi(string(body)); err != nil {
			p.Batch = 1
		}
		return p, p.checkLimits(config)
	}
	if err := json.Unmarshal(body, p); err != nil {
		return nil, badPull(err.Error())
	}
	if p.Heartbeat > 0 && p.Heartbeat > p.Expires/2 {
		return nil, badPull("heartbeat value too large")
	}
	p.setDeadline()
	if refusal := p.checkLimits(config); refusal != "" {
		return nil, refusal
	}
	return p, p.checkPriority(config)
}

func (p *pull) setDeadline() {
	if p.Expires != 0 {
		p.deadline = p.quietSince.Add(p.Expires)
	}
}

// turnAway ends a pull with a status that has no fields. The node that relayed it passes that on, unless
// it has told its client something already.
func (p *pull) turnAway(out *router.Publisher, key string, s status) {
	if p.origin == "" {
		out.Send(s.message(p.inbox))
	}
	p.reportEnd(out, key, s)
}

func (p *pull) checkLimits(config *spec.Config) status {
	switch {
	case config.MaxPullBatch > 0 && p.Batch > config.MaxPullBatch:
		return exceeded("MaxRequestBatch", config.MaxPullBatch)
	case config.MaxPullExpires > 0 && p.Expires > config.MaxPullExpires:
		return exceeded("MaxRequestExpires", config.MaxPullExpires)
	case config.MaxPullBytes > 0 && p.MaxBytes > config.MaxPullBytes:
		return exceeded("MaxRequestMaxBytes", config.MaxPullBytes)
	}
	return ""
}

func (p *pull) checkPriority(config *spec.Config) status {
	switch policy := config.PriorityPolicy; {
	case (p.MinPending != 0 || p.MinAckPending != 0) && policy != spec.Overflow:
		return badPull("Not a Overflow Priority consumer")
	case p.PinID != "" && policy != spec.PinnedClient:
		return badPull("Not a Pinned Client Priority consumer")
	case p.Priority < 0 || p.Priority > maxPriority:
		return badPull("Priority must be between 0 and 9")
	case policy != spec.NoPriority && p.Group == "":
		return badPull("Priority Group missing")
	case policy != spec.NoPriority && !slices.Contains(config.PriorityGroups, p.Group):
		return badPull("Invalid Priority Group")
	}
	// What is kept of a pull must not be as large as its sender likes.
	const maxKeptTextBytes = 64
	p.Group, p.PinID = clip(p.Group, maxKeptTextBytes), clip(p.PinID, maxKeptTextBytes)
	if config.PriorityPolicy != spec.Prioritized {
		p.Priority = 0
	}
	return ""
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return string([]byte(text[:limit]))
}

// shortfall is what a pull did not get. Clients that pull continuously keep their books with it.
func (p *pull) shortfall() []field {
	return []field{{"Nats-Pending-Messages", p.Batch}, {"Nats-Pending-Bytes", p.MaxBytes}}
}

// arrivals is the pulls on their way from connections to a consumer's turn.
type arrivals struct {
	mu     sync.Mutex
	pulls  []*pull
	closed bool
}

// add returns why a pull is refused, if it is.
func (a *arrivals) add(p *pull) status {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.closed:
		return statusDeleted
	case len(a.pulls) >= maxArrivals:
		return statusTooManyWaiting
	}
	a.pulls = append(a.pulls, p)
	return ""
}

// putBack returns pulls to the front.
func (a *arrivals) putBack(pulls []*pull) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pulls = append(pulls, a.pulls...)
}

// take returns what has arrived. If the consumer is deleted, nothing arrives from then on.
func (a *arrivals) take(deleted bool) []*pull {
	a.mu.Lock()
	defer a.mu.Unlock()
	pulls := a.pulls
	a.pulls, a.closed = nil, deleted
	return pulls
}
