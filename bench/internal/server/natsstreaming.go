package server

import (
	"context"

	"github.com/nats-io/stan.go"
)

// StreamingCluster is the default cluster id of nats-streaming-server and of Tribus.
const StreamingCluster = "test-cluster"

// streamingServer's version is pinned by the tool directive in its module's go.mod.
var streamingServer = goProgram("nats-streaming-server", "peers/nats-streaming", "github.com/nats-io/nats-streaming-server")

// NATSStreaming has its file store.
var NATSStreaming = &Spec{
	Name:       "NATS Streaming",
	Durability: "nats-streaming-server with its file store: it syncs before it acknowledges a publish, and buffers subscribers' acks.",
	programs:   []*program{streamingServer},
	configure:  configureNATSStreaming,
}

func configureNATSStreaming(l *Lab, _ string) (launch, error) {
	var p ports
	port := p.next()
	// The port is open before streaming is up.
	ready := func(context.Context) error {
		conn, err := stan.Connect(StreamingCluster, "ready", stan.NatsURL(address(port)))
		if err != nil {
			return err
		}
		return conn.Close()
	}
	args := []string{"--addr", loopback, "--port", port, "--store", "file", "--dir", "data"}
	return launch{commands: []command{{path: l.path(streamingServer), args: args, ready: ready}}, endpoints: Endpoints{NATS: address(port)}}, p.release()
}
