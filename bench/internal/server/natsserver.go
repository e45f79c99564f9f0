package server

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
)

// natsServer's version is pinned by the tool directive in go.mod.
var natsServer = goProgram("nats-server", ".", "github.com/nats-io/nats-server/v2")

// The configurations of nats-server. Whatever they do not name is at its default.
var (
	NATS = &Spec{
		Name:       "nats-server",
		Durability: "JetStream is off; nothing is stored or acknowledged.",
		programs:   []*program{natsServer},
		configure:  configureNATS(""),
	}
	JetStream = &Spec{
		Name:       "JetStream unsynced",
		Durability: "nats-server's default: it acknowledges before syncing, and syncs every two minutes.",
		programs:   []*program{natsServer},
		configure:  configureNATS("jetstream { store_dir: data }"),
	}
	JetStreamSynced = &Spec{
		Name:       "JetStream synced",
		Durability: "nats-server with `sync_interval: always`: it syncs before it acknowledges a publish.",
		programs:   []*program{natsServer},
		configure:  configureNATS("jetstream { store_dir: data, sync_interval: always }"),
	}
)

func configureNATS(settings string) func(*Lab, string) (launch, error) {
	return func(l *Lab, dir string) (launch, error) {
		var p ports
		addr, config := address(p.next()), filepath.Join(dir, "nats.conf")
		// nats-server listens only once JetStream is up.
		commands := []command{{path: l.path(natsServer), args: []string{"--config", config}, ready: listening(addr)}}
		return launch{commands: commands, endpoints: Endpoints{NATS: addr}},
			cmp.Or(p.release(), os.WriteFile(config, fmt.Appendf(nil, "listen: %q\n%s\n", addr, settings), 0o600))
	}
}
