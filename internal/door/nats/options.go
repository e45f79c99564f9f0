package nats

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"time"

	"example.com/tribus/internal/door/nats/mesh"
	"example.com/tribus/internal/door/nats/websocket"
	"example.com/tribus/internal/router"
)

// Options configure a Server. Only Router is required; a zero limit or period
// takes nats-server's default.
type Options struct {
	Router     *router.Router
	Logger     *slog.Logger
	ServerID   string // defaults to a random one
	ServerName string // defaults to ServerID

	// JetStream tells clients that JetStream is served through Router.
	JetStream bool
	// JetStreamLevel is the level of its API.
	JetStreamLevel int
	// JetStreamDomain, if set, is told to clients, who may address the API by it.
	JetStreamDomain string
	// StreamFor names the stream that would store a publish to subject, or
	// returns "". It is optional, and asked only about traced messages.
	StreamFor func(subject []byte) string

	// AdvertiseHost and AdvertisePort, if set, stand in INFO for the address
	// that a TCP client connected to.
	AdvertiseHost string
	AdvertisePort int

	// Mesh is nil unless this is a node of a cluster. Its owner closes it, after Shutdown.
	Mesh *mesh.Mesh
	// ClusterName is what clients and monitoring are told of a cluster: "tribus".
	ClusterName string
	// NoAdvertise keeps this node's address from all clients, and those of the
	// other nodes from this one's.
	NoAdvertise bool

	// NoHeaders serves clients as a server from before message headers would.
	NoHeaders bool

	// WebSocket applies to the listeners given to ServeWebSocket.
	WebSocket websocket.Options

	// Drain runs during Shutdown, when nothing more is being read but clients
	// are still subscribed, so that what is in flight can be answered.
	Drain func(context.Context)

	MaxConnections      int // 65,536
	MaxSubscriptions    int // for each connection; no limit
	MaxControlLineBytes int // 4 KiB
	MaxPayloadBytes     int // 1 MiB
	MaxPendingBytes     int // 64 MiB

	WriteDeadline    time.Duration // 10 s
	PingInterval     time.Duration // 2 min
	MaxPingsOut      int           // 2
	LameDuckGrace    time.Duration // 10 s before the first client is closed
	LameDuckDuration time.Duration // 2 min until the last is, grace included
}

func (o Options) withDefaults() Options {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	return o.WithIdentity().WithDefaultLimits()
}

// WithIdentity returns o with the server's id and names filled in, for what must
// know them before there is a Server.
func (o Options) WithIdentity() Options {
	o.ServerID = cmp.Or(o.ServerID, "N"+rand.Text())
	o.ServerName = cmp.Or(o.ServerName, o.ServerID)
	o.ClusterName = cmp.Or(o.ClusterName, "tribus")
	return o
}

// WithDefaultLimits returns o with each zero limit and period filled in.
func (o Options) WithDefaultLimits() Options {
	o.MaxConnections = cmp.Or(o.MaxConnections, 64<<10)
	o.MaxControlLineBytes = cmp.Or(o.MaxControlLineBytes, 4<<10)
	o.MaxPayloadBytes = cmp.Or(o.MaxPayloadBytes, 1<<20)
	o.MaxPendingBytes = cmp.Or(o.MaxPendingBytes, 64<<20)
	o.WriteDeadline = cmp.Or(o.WriteDeadline, 10*time.Second)
	o.PingInterval = cmp.Or(o.PingInterval, 2*time.Minute)
	o.MaxPingsOut = cmp.Or(o.MaxPingsOut, 2)
	o.LameDuckGrace = cmp.Or(o.LameDuckGrace, 10*time.Second)
	o.LameDuckDuration = cmp.Or(o.LameDuckDuration, 2*time.Minute)
	return o
}
