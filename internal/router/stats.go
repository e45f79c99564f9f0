package router

import (
	"math"
	"time"
)

// Stats count the client subscriptions that have begun and ended.
type Stats struct{ Subscribed, Unsubscribed uint64 }

// Stats returns the counts since New.
func (r *Router) Stats() Stats {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stats
}

// ClientStats describe one client.
type ClientStats struct {
	Subscriptions int
	Delivered     Traffic
	LastDelivery  time.Time // zero before the first
	Stalls        int64     // how often it gave way to a congested client
}

// Stats may be called from any goroutine.
func (c *Client) Stats() ClientStats {
	stats := ClientStats{Stalls: c.stall.count.Load()}
	stats.Delivered, stats.LastDelivery = c.delivered.Read()
	c.router.mu.Lock()
	defer c.router.mu.Unlock()
	stats.Subscriptions = len(c.subscriptions)
	return stats
}

// Subscription describes one subscription of a client.
type Subscription struct {
	SID, Pattern, Queue string
	Messages            int64
	Limit               int64 // 0 for none
}

// Subscriptions lists the client's subscriptions in no order. It may be called
// from any goroutine.
func (c *Client) Subscriptions() []Subscription {
	c.router.mu.Lock()
	defer c.router.mu.Unlock()
	list := make([]Subscription, 0, len(c.subscriptions))
	for _, s := range c.subscriptions {
		list = append(list, s.describe())
	}
	return list
}

func (s *subscription) describe() Subscription {
	d := Subscription{SID: s.sid, Pattern: s.pattern, Messages: s.offered.Load()}
	if s.group != nil {
		d.Queue = s.group.name
	}
	if limit := s.limit.Load(); limit != math.MaxInt64 {
		d.Limit = limit
	}
	return d
}
