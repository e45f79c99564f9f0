package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/tribus/internal/door/nats"
	"example.com/tribus/internal/door/nats/wire"
	"example.com/tribus/internal/subject"
)

type subsz struct {
	stamp
	subscriptionCounts
	page
	List []subscription `json:"subscriptions_list,omitempty"`
}

// subscriptionCounts lacks upstream's figures about its cache of matches, since
// the router has none.
type subscriptionCounts struct {
	Open    uint64 `json:"num_subscriptions"`
	Inserts uint64 `json:"num_inserts"`
	Removes uint64 `json:"num_removes"`
}

type subscription struct {
	Account  string `json:"account,omitempty"`
	Subject  string `json:"subject"`
	Queue    string `json:"qgroup,omitempty"`
	SID      string `json:"sid"`
	Messages int64  `json:"msgs"`
	Limit    int64  `json:"max,omitempty"`
	ClientID uint64 `json:"cid"`
}

func (m *Monitor) countSubscriptions() subscriptionCounts {
	stats := m.server.Options().Router.Stats()
	return subscriptionCounts{stats.Subscribed - stats.Unsubscribed, stats.Subscribed, stats.Unsubscribed}
}

func (m *Monitor) subsz(q *query) (any, error) {
	answer := subsz{stamp: m.stamp(), page: q.page()}
	list, test := q.flag("subs"), []byte(q.Get("test"))
	if len(test) > 0 && !subject.IsLiteralBytes(test) {
		return nil, fmt.Errorf("invalid test subject, must be valid publish subject: %q", test)
	}
	if !q.coversAccount("acc") {
		return answer, nil
	}
	answer.subscriptionCounts = m.countSubscriptions()
	if !list {
		return answer, nil
	}

	conns := m.server.Stats().Open
	slices.SortFunc(conns, func(a, b nats.ConnStats) int { return cmp.Compare(a.ID, b.ID) })
	for i := range conns {
		for _, s := range showSubscriptions(&conns[i]) {
			if len(test) > 0 && !subject.Matches(s.Subject, test) {
				continue
			}
			if answer.Total++; answer.Total > answer.Offset && len(answer.List) < answer.Limit {
				s.Account = wire.GlobalAccount
				answer.List = append(answer.List, s)
			}
		}
	}
	return answer, nil
}

func showSubscriptions(c *nats.ConnStats) (shown []subscription) {
	for _, s := range c.ListSubscriptions() {
		shown = append(shown, subscription{Subject: s.Pattern, Queue: s.Queue, SID: s.SID, Messages: s.Messages, Limit: s.Limit, ClientID: c.ID})
	}
	slices.SortFunc(shown, func(a, b subscription) int { return strings.Compare(a.SID, b.SID) })
	return shown
}
