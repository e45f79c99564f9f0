package monitor

import (
	"cmp"
	"net"
	"slices"
	"strings"
	"time"

	"example.com/tribus/internal/door/nats/mesh"
	"example.com/tribus/internal/door/nats/wire"
	"example.com/tribus/internal/router"
)

type routez struct {
	stamp
	Name   string  `json:"server_name"`
	Count  int     `json:"num_routes"`
	Routes []route `json:"routes"`
}

type route struct {
	ID           uint64    `json:"rid"`
	RemoteID     string    `json:"remote_id"`
	RemoteName   string    `json:"remote_name"`
	Dialed       bool      `json:"did_solicit"`
	Configured   bool      `json:"is_configured"`
	IP           string    `json:"ip"`
	Port         int       `json:"port"`
	Start        time.Time `json:"start"`
	LastActivity time.Time `json:"last_activity"`
	RTT          string    `json:"rtt,omitempty"`
	Uptime       string    `json:"uptime"`
	Idle         string    `json:"idle"`
	PendingBytes int       `json:"pending_size"`
	traffic
	Subscriptions int        `json:"subscriptions"`
	Subjects      []string   `json:"subscriptions_list,omitempty"`
	Details       []interest `json:"subscriptions_list_detail,omitempty"`
}

type interest struct {
	Account string `json:"account"`
	Subject string `json:"subject"`
	Queue   string `json:"qgroup,omitempty"`
}

// peers is empty on a single node.
func (m *Monitor) peers() []mesh.Peer {
	if links := m.server.Options().Mesh; links != nil {
		return links.Peers()
	}
	return nil
}

func (m *Monitor) routez(q *query) (any, error) {
	answer := routez{stamp: m.stamp(), Name: m.server.Options().ServerName, Routes: []route{}}
	subjects, details := q.subscriptionLists()
	for _, p := range m.peers() {
		shown := showRoute(&p, answer.Now)
		var interests []router.Interest
		if subjects || details {
			interests = slices.SortedFunc(slices.Values(p.ListInterests()), func(a, b router.Interest) int {
				return cmp.Or(strings.Compare(a.Pattern, b.Pattern), strings.Compare(a.Queue, b.Queue))
			})
		}
		for _, in := range interests {
			if details {
				shown.Details = append(shown.Details, interest{wire.GlobalAccount, in.Pattern, in.Queue})
			} else {
				shown.Subjects = append(shown.Subjects, in.Pattern)
			}
		}
		answer.Routes = append(answer.Routes, shown)
	}
	answer.Count = len(answer.Routes)
	return answer, nil
}

func showRoute(p *mesh.Peer, now time.Time) route {
	shown := route{
		ID: p.Number, RemoteID: p.ServerID, RemoteName: p.Name, Dialed: p.Dialed, Configured: true,
		Start: p.Start.UTC(), LastActivity: p.LastActivity.UTC(), RTT: spellRTT(p.RTT),
		Uptime: spell(now.Sub(p.Start)), Idle: spell(now.Sub(p.LastActivity)),
		PendingBytes: p.PendingBytes, traffic: showTraffic(p.Received, p.Sent), Subscriptions: p.Interests,
	}
	if tcp, ok := p.Address.(*net.TCPAddr); ok {
		shown.IP, shown.Port = tcp.IP.String(), tcp.Port
	}
	return shown
}
