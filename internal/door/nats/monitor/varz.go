package monitor

import (
	"net/netip"
	"runtime"
	"time"

	"example.com/tribus/internal/door/nats/websocket"
	"example.com/tribus/internal/door/nats/wire"
	"example.com/tribus/internal/router"
)

type varz struct {
	stamp
	Name    string `json:"server_name"`
	Version string `json:"version"`
	Proto   int    `json:"proto"`
	Go      string `json:"go"`

	Host          string        `json:"host"`
	Port          uint16        `json:"port"`
	HTTPHost      string        `json:"http_host"`
	HTTPPort      uint16        `json:"http_port"`
	Cluster       clusterVarz   `json:"cluster"`
	ConnectURLs   []string      `json:"connect_urls,omitempty"`
	WebSocketURLs []string      `json:"ws_connect_urls,omitempty"`
	WebSocket     webSocketVarz `json:"websocket"`
	JetStream     jetStreamVarz `json:"jetstream"`

	MaxConnections   int           `json:"max_connections"`
	MaxSubscriptions int           `json:"max_subscriptions,omitempty"`
	MaxControlLine   int           `json:"max_control_line"`
	MaxPayload       int           `json:"max_payload"`
	MaxPending       int           `json:"max_pending"`
	PingInterval     time.Duration `json:"ping_interval"`
	MaxPingsOut      int           `json:"ping_max"`
	WriteDeadline    time.Duration `json:"write_deadline"`

	Start          time.Time `json:"start"`
	ConfigLoadTime time.Time `json:"config_load_time"`
	Uptime         string    `json:"uptime"`
	MemoryBytes    int64     `json:"mem"`
	Cores          int       `json:"cores"`
	MaxProcs       int       `json:"gomaxprocs"`
	CPUPercent     float64   `json:"cpu"`

	Connections      int    `json:"connections"`
	TotalConnections uint64 `json:"total_connections"`
	Subscriptions    uint64 `json:"subscriptions"`
	Routes           int    `json:"routes"`
	Remotes          int    `json:"remotes"`
	LeafNodes        int    `json:"leafnodes"`

	traffic
	// The totals leave out the links between nodes, so these repeat them.
	InClientMessages  int64 `json:"in_client_msgs"`
	InClientBytes     int64 `json:"in_client_bytes"`
	OutClientMessages int64 `json:"out_client_msgs"`
	OutClientBytes    int64 `json:"out_client_bytes"`

	SlowConsumers    int64             `json:"slow_consumers"`
	SlowByKind       byKind            `json:"slow_consumer_stats"`
	StaleConnections int64             `json:"stale_connections"`
	StaleByKind      byKind            `json:"stale_connection_stats"`
	Stalls           int64             `json:"stalled_clients"`
	Requests         map[string]uint64 `json:"http_req_stats"`
}

type traffic struct {
	InMessages  int64 `json:"in_msgs"`
	OutMessages int64 `json:"out_msgs"`
	InBytes     int64 `json:"in_bytes"`
	OutBytes    int64 `json:"out_bytes"`
}

func showTraffic(in, out router.Traffic) traffic {
	return traffic{in.Messages, out.Messages, in.Bytes, out.Bytes}
}

type byKind struct {
	Clients  int64 `json:"clients"`
	Routes   int64 `json:"routes"`
	Gateways int64 `json:"gateways"`
	Leafs    int64 `json:"leafs"`
}

type clusterVarz struct {
	Name string `json:"name,omitempty"`
}

type webSocketVarz struct {
	Host             string        `json:"host,omitempty"`
	Port             uint16        `json:"port,omitempty"`
	HandshakeTimeout time.Duration `json:"handshake_timeout,omitempty"`
	NoTLS            bool          `json:"no_tls,omitempty"`
	Origins          []string      `json:"allowed_origins,omitempty"`
	Compression      bool          `json:"compression,omitempty"`
}

func host(address netip.AddrPort) string {
	text, _ := address.Addr().MarshalText() // empty for a closed listener
	return string(text)
}

func (m *Monitor) varz(*query) (any, error) {
	o, stats, started := m.server.Options(), m.server.Stats(), m.server.Started()
	answer := varz{
		stamp: m.stamp(), Name: o.ServerName, Version: wire.Version, Proto: wire.ProtocolAsyncInfo, Go: runtime.Version(),
		Host: host(m.options.Clients), Port: m.options.Clients.Port(),
		HTTPHost: host(m.options.HTTP), HTTPPort: m.options.HTTP.Port(), JetStream: m.jetStreamVarz(),

		MaxConnections: o.MaxConnections, MaxSubscriptions: o.MaxSubscriptions, MaxControlLine: o.MaxControlLineBytes,
		MaxPayload: o.MaxPayloadBytes, MaxPending: o.MaxPendingBytes,
		PingInterval: o.PingInterval, MaxPingsOut: o.MaxPingsOut, WriteDeadline: o.WriteDeadline,

		Start: started.UTC(), ConfigLoadTime: started.UTC(), Uptime: spell(time.Since(started)),
		MemoryBytes: residentBytes(), Cores: runtime.NumCPU(), MaxProcs: runtime.GOMAXPROCS(0), CPUPercent: m.cpu.percent(),

		Connections: len(stats.Open), TotalConnections: stats.Admitted, Subscriptions: m.countSubscriptions().Open,
		traffic:          showTraffic(stats.Received, stats.Delivered),
		InClientMessages: stats.Received.Messages, InClientBytes: stats.Received.Bytes,
		OutClientMessages: stats.Delivered.Messages, OutClientBytes: stats.Delivered.Bytes,

		SlowConsumers: stats.SlowConsumers, SlowByKind: byKind{Clients: stats.SlowConsumers},
		StaleConnections: stats.StaleConnections, StaleByKind: byKind{Clients: stats.StaleConnections},
		Stalls: stats.Stalls, Requests: make(map[string]uint64),
	}
	if address := m.options.WebSocket; address.IsValid() {
		answer.WebSocket = webSocketVarz{
			Host: host(address), Port: address.Port(), HandshakeTimeout: websocket.HandshakeTimeout,
			NoTLS: true, Origins: o.WebSocket.Origins, Compression: o.WebSocket.Compression,
		}
	}
	if o.Mesh != nil {
		urls, routes := o.Mesh.URLs(), len(m.peers())
		answer.Cluster.Name, answer.Routes, answer.Remotes = o.ClusterName, routes, routes
		answer.ConnectURLs, answer.WebSocketURLs = urls.TCP, urls.WebSocket
	}
	for path, requests := range m.requests {
		answer.Requests[path] = requests.Load()
	}
	return answer, nil
}
