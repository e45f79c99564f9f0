package server

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
)

// natsServer's version is pinned by the tool directive in go.mod.
var natsServer = &program{name: "nats-server", module: ".", pkg: "github.com/nats-io/nats-server/v2"}

// The configurations of nats-server. Whatever they do not name is at its default.
var (
	NATS = &Spec{
		Name:       "nats-server",
		Durability: "JetStream is off; nothing is stored or acknowledged.",
		program:    natsServer,
		configure:  configureNATS(""),
	}
	JetStream = &Spec{
		Name:       "JetStream unsynced",
		Durability: "nats-server's default: it acknowledges before syncing, and syncs every two minutes.",
		program:    natsServer,
		configure:  configureNATS("jetstream { store_dir: data }"),
	}
	JetStreamSynced = &Spec{
		Name:       "JetStream synced",
		Durability: "nats-server with `sync_interval: always`: it syncs before it acknowledges a publish.",
		program:    natsServer,
		configure:  configureNATS("jetstream { store_dir: data, sync_interval: always }"),
	}
)

func configureNATS(settings string) func(string, bool) (launch, error) {
	return func(dir string, _ bool) (launch, error) {
		ports, err := freePorts(1)
		if err != nil {
			return launch{}, err
		}
		addr := net.JoinHostPort(loopback, ports[0])
		config := filepath.Join(dir, "nats.conf")
		return launch{
			args:      []string{"--config", config},
			endpoints: Endpoints{NATS: addr},
			// nats-server listens only once JetStream is up.
			ready: func(ctx context.Context) error { return probe(ctx, addr) },
		}, os.WriteFile(config, fmt.Appendf(nil, "listen: %q\n%s\n", addr, settings), 0o600)
	}
}

func probe(ctx context.Context, addr string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	return conn.Close()
}
