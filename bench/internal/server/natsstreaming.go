package server

import (
	"context"
	"net"

	"github.com/nats-io/stan.go"
)

// StreamingCluster is the default cluster id of nats-streaming-server and of Tribus.
const StreamingCluster = "test-cluster"

// NATSStreaming's version is pinned by the tool directive in its module's go.mod.
var NATSStreaming = &Spec{
	Name:       "NATS Streaming",
	Durability: "nats-streaming-server with its file store: it syncs before it acknowledges a publish, and buffers subscribers' acks.",
	program:    &program{name: "nats-streaming-server", module: "peers/nats-streaming", pkg: "github.com/nats-io/nats-streaming-server"},
	configure:  configureNATSStreaming,
}

func configureNATSStreaming(string, bool) (launch, error) {
	ports, err := freePorts(1)
	if err != nil {
		return launch{}, err
	}
	addr := net.JoinHostPort(loopback, ports[0])
	return launch{
		args:      []string{"--addr", loopback, "--port", ports[0], "--store", "file", "--dir", "data"},
		endpoints: Endpoints{NATS: addr},
		// The port is open before streaming is up.
		ready: func(context.Context) error {
			conn, err := stan.Connect(StreamingCluster, "ready", stan.NatsURL(addr))
			if err != nil {
				return err
			}
			return conn.Close()
		},
	}, nil
}
