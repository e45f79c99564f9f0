package monitor

import (
	"fmt"
	"time"

	"example.com/tribus/internal/door/nats/wire"
)

type accountz struct {
	stamp
	Accounts []string `json:"accounts,omitempty"`
	Detail   *account `json:"account_detail,omitempty"`
}

type account struct {
	Name          string             `json:"account_name"`
	NameTag       string             `json:"name_tag"`
	Updated       time.Time          `json:"update_time"`
	Expired       bool               `json:"expired"`
	Complete      bool               `json:"complete"`
	JetStream     bool               `json:"jetstream_enabled"`
	LeafNodes     int                `json:"leafnode_connections"`
	Clients       int                `json:"client_connections"`
	Subscriptions uint64             `json:"subscriptions"`
	Counts        subscriptionCounts `json:"sublist_stats"`
}

func (m *Monitor) accountz(q *query) (any, error) {
	switch name := q.Get("acc"); name {
	case "":
		return accountz{stamp: m.stamp(), Accounts: []string{wire.GlobalAccount}}, nil
	case wire.GlobalAccount:
		counts := m.countSubscriptions()
		return accountz{stamp: m.stamp(), Detail: &account{
			Name: name, NameTag: name, Updated: m.server.Started().UTC(), Complete: true, JetStream: m.server.Options().JetStream,
			Clients: len(m.server.Stats().Open), Subscriptions: counts.Open, Counts: counts,
		}}, nil
	default:
		return nil, fmt.Errorf("account %q does not exist", name)
	}
}

type accstatz struct {
	stamp
	Accounts []accountStats `json:"account_statz"`
}

type accountStats struct {
	Account       string `json:"acc"`
	Name          string `json:"name"`
	Clients       int    `json:"conns"`
	LeafNodes     int    `json:"leafnodes"`
	Connections   int    `json:"total_conns"`
	Subscriptions uint64 `json:"num_subscriptions"`
	Sent          volume `json:"sent"`
	Received      volume `json:"received"`
	SlowConsumers int64  `json:"slow_consumers"`
}

type volume struct {
	Messages int64 `json:"msgs"`
	Bytes    int64 `json:"bytes"`
}

func (m *Monitor) accstatz(q *query) (any, error) {
	answer := accstatz{stamp: m.stamp(), Accounts: []accountStats{}}
	if stats := m.server.Stats(); q.flag("unused") || len(stats.Open) > 0 {
		answer.Accounts = append(answer.Accounts, accountStats{
			Account: wire.GlobalAccount, Name: wire.GlobalAccount,
			Clients: len(stats.Open), Connections: len(stats.Open), Subscriptions: m.countSubscriptions().Open,
			Sent: volume(stats.Delivered), Received: volume(stats.Received), SlowConsumers: stats.SlowConsumers,
		})
	}
	return answer, nil
}
