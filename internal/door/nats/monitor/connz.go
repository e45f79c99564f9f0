package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/tribus/internal/door/nats"
	"example.com/tribus/internal/door/nats/wire"
)

type connz struct {
	stamp
	Count int `json:"num_connections"`
	page
	Connections []connection `json:"connections"`
}

type connection struct {
	ID           uint64    `json:"cid"`
	Kind         string    `json:"kind"`
	Type         string    `json:"type"`
	IP           string    `json:"ip"`
	Port         int       `json:"port"`
	Start        time.Time `json:"start"`
	LastActivity time.Time `json:"last_activity"`
	Stop         time.Time `json:"stop,omitzero"`
	Reason       string    `json:"reason,omitempty"`
	RTT          string    `json:"rtt,omitempty"`
	Uptime       string    `json:"uptime"`
	Idle         string    `json:"idle"`
	PendingBytes int       `json:"pending_bytes"`
	traffic
	Stalls        int64          `json:"stalls,omitempty"`
	Subscriptions int            `json:"subscriptions"`
	Name          string         `json:"name,omitempty"`
	Lang          string         `json:"lang,omitempty"`
	Version       string         `json:"version,omitempty"`
	NameTag       string         `json:"name_tag,omitempty"`
	Subjects      []string       `json:"subscriptions_list,omitempty"`
	Details       []subscription `json:"subscriptions_list_detail,omitempty"`
}

// sortKeys gives the number by which each order ranks connections, least first.
var sortKeys = map[string]func(c *nats.ConnStats, now time.Time) int64{
	"cid":        func(c *nats.ConnStats, _ time.Time) int64 { return int64(c.ID) },
	"start":      func(c *nats.ConnStats, _ time.Time) int64 { return int64(c.ID) },
	"subs":       func(c *nats.ConnStats, _ time.Time) int64 { return -int64(c.Subscriptions) },
	"pending":    func(c *nats.ConnStats, _ time.Time) int64 { return -int64(c.PendingBytes) },
	"msgs_to":    func(c *nats.ConnStats, _ time.Time) int64 { return -c.Delivered.Messages },
	"msgs_from":  func(c *nats.ConnStats, _ time.Time) int64 { return -c.Received.Messages },
	"bytes_to":   func(c *nats.ConnStats, _ time.Time) int64 { return -c.Delivered.Bytes },
	"bytes_from": func(c *nats.ConnStats, _ time.Time) int64 { return -c.Received.Bytes },
	"last":       func(c *nats.ConnStats, _ time.Time) int64 { return -c.LastActivity.UnixNano() },
	"idle":       func(c *nats.ConnStats, _ time.Time) int64 { return c.LastActivity.UnixNano() },
	"uptime":     func(c *nats.ConnStats, now time.Time) int64 { return int64(cmp.Or(c.Stop, now).Sub(c.Start)) },
	"rtt":        func(c *nats.ConnStats, _ time.Time) int64 { return -int64(c.RTT) },
	"stop":       func(c *nats.ConnStats, _ time.Time) int64 { return -c.Stop.UnixNano() },
	"reason":     func(*nats.ConnStats, time.Time) int64 { return 0 }, // ranked as text
}

func (m *Monitor) connz(q *query) (any, error) {
	answer := connz{stamp: m.stamp(), page: q.page(), Connections: []connection{}}
	order, state := cmp.Or(q.Get("sort"), "cid"), cmp.Or(strings.ToLower(q.Get("state")), "open")
	key := sortKeys[order]
	if key == nil {
		return nil, fmt.Errorf("invalid sorting option: %q", order)
	}
	if (order == "stop" || order == "reason") && state != "closed" {
		return nil, fmt.Errorf("sort by %s only valid on closed connections", order)
	}
	conns, err := m.selectConns(q, state)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(conns, func(a, b *nats.ConnStats) int {
		if order == "reason" && a.Reason != b.Reason {
			return strings.Compare(a.Reason, b.Reason)
		}
		return cmp.Or(cmp.Compare(key(a, answer.Now), key(b, answer.Now)), cmp.Compare(a.ID, b.ID))
	})

	subjects, details := q.subscriptionLists()
	auth := q.flag("auth")
	for _, c := range cut(&answer.page, conns) {
		shown := showConn(c, answer.Now)
		if details {
			shown.Details = showSubscriptions(c)
		} else if subjects {
			for _, s := range showSubscriptions(c) {
				shown.Subjects = append(shown.Subjects, s.Subject)
			}
		}
		if auth {
			shown.NameTag = wire.GlobalAccount
		}
		answer.Connections = append(answer.Connections, shown)
	}
	answer.Count = len(answer.Connections)
	return answer, nil
}

func (m *Monitor) selectConns(q *query, state string) (selected []*nats.ConnStats, err error) {
	var conns []nats.ConnStats
	switch stats := m.server.Stats(); state {
	case "open":
		conns = stats.Open
	case "closed":
		conns = stats.Closed
	case "any", "all":
		conns = slices.Concat(stats.Open, stats.Closed)
	default:
		return nil, fmt.Errorf("state must be open, closed or any, not %q", state)
	}
	id := parsed(q, "cid", "a client id", func(text string) (uint64, error) { return strconv.ParseUint(text, 10, 64) })
	if !q.coversAccount("acc") || q.Get("user") != "" || q.Get("mqtt_client") != "" {
		return nil, nil // no connection has a user, or speaks MQTT
	}
	for i := range conns {
		if id == 0 || id == conns[i].ID {
			selected = append(selected, &conns[i])
		}
	}
	return selected, nil
}

func showConn(c *nats.ConnStats, now time.Time) connection {
	end := cmp.Or(c.Stop, now)
	shown := connection{
		ID: c.ID, Kind: "Client", Type: "nats", IP: c.IP, Port: c.Port,
		Start: c.Start.UTC(), LastActivity: c.LastActivity.UTC(), Stop: c.Stop.UTC(), Reason: c.Reason,
		Uptime: spell(end.Sub(c.Start)), Idle: spell(end.Sub(c.LastActivity)), RTT: spellRTT(c.RTT),
		PendingBytes: c.PendingBytes, traffic: showTraffic(c.Received, c.Delivered), Stalls: c.Stalls,
		Subscriptions: c.Subscriptions, Name: c.Name, Lang: c.Lang, Version: c.Version,
	}
	if c.WebSocket {
		shown.Type = "websocket"
	}
	return shown
}

// subscriptionLists says which of the two a query asks for, if either.
func (q *query) subscriptionLists() (subjects, details bool) {
	details = strings.EqualFold(q.Get("subs"), "detail")
	return !details && q.flag("subs"), details
}

// spellRTT returns "" until there has been a measurement.
func spellRTT(rtt time.Duration) string {
	if rtt <= 0 {
		return ""
	}
	return rtt.Truncate(time.Microsecond).String()
}

// spell writes a duration as "1y2d3h4m5s", from its largest unit on.
func spell(d time.Duration) (text string) {
	const day = 24 * time.Hour
	d = max(d, 0)
	for i, unit := range []time.Duration{365 * day, day, time.Hour, time.Minute, time.Second} {
		if d >= unit || text != "" || unit == time.Second {
			text += fmt.Sprintf("%d%c", int64(d/unit), "ydhms"[i])
		}
		d %= unit
	}
	return text
}
