package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

var nodeNames = []string{"n1", "n2", "n3"}

// Three nodes of each server, all on this machine and its one disk.
var (
	TribusCluster = &Spec{
		Name:       "Tribus, 3 nodes",
		Durability: "It acknowledges a publish once two of the three nodes have synced it.",
		programs:   []*program{tribus},
		configure:  configureTribusCluster,
	}
	JetStreamCluster = &Spec{
		Name:       "JetStream R3 unsynced",
		Durability: "nats-server's default: it acknowledges once two of the three nodes have written a publish, before either syncs.",
		programs:   []*program{natsServer},
		configure:  configureJetStreamCluster,
	}
)

// clusterPorts returns the nodes' addresses for clients, and in the order of nodeNames those for each other.
func clusterPorts(p *ports) (endpoints Endpoints, peers []string) {
	endpoints.Nodes = map[string]string{}
	for _, name := range nodeNames {
		endpoints.Nodes[name], peers = address(p.next()), append(peers, address(p.next()))
	}
	endpoints.NATS = endpoints.Nodes[nodeNames[0]]
	return endpoints, peers
}

// configureTribusCluster has the first node stand for all in checkpoints and profiles.
func configureTribusCluster(l *Lab, dir string) (launch, error) {
	var p ports
	endpoints, peers := clusterPorts(&p)
	for i, name := range nodeNames {
		peers[i] = name + "=" + peers[i]
	}
	var commands []command
	var admins []*Admin
	for _, name := range nodeNames {
		adminPort, nats := p.next(), endpoints.Nodes[name]
		args := []string{
			"serve", "--node", name, "--peers", strings.Join(peers, ","), "--data", filepath.Join(dir, "data", name),
			"--doors", "nats,admin", "--nats-port", strings.TrimPrefix(nats, address("")), "--admin-port", adminPort,
		}
		if l.Profiling {
			args = append(args, "--profiling")
		}
		commands = append(commands, command{path: l.path(tribus), args: args, ready: listening(nats)})
		admins = append(admins, &Admin{addr: address(adminPort)})
	}
	commands[len(commands)-1].ready = func(ctx context.Context) (err error) {
		for _, admin := range admins {
			err = errors.Join(err, admin.healthy(ctx))
		}
		return err
	}
	return launch{commands, endpoints, admins[0], admins[0].leadersSpread}, p.release()
}

// leadersSpread fails while a new cluster is still moving leaders, to even them out.
func (a *Admin) leadersSpread(ctx context.Context) error {
	body, err := a.get(ctx, "/api/cluster")
	if err != nil {
		return err
	}
	var status struct {
		Nodes  []struct{ Leads int }
		Shards []struct{}
	}
	err = json.Unmarshal(body, &status)
	for _, node := range status.Nodes {
		if node.Leads < len(status.Shards)/len(status.Nodes) {
			return fmt.Errorf("a node leads only %d shards", node.Leads)
		}
	}
	return err
}

func configureJetStreamCluster(l *Lab, dir string) (_ launch, err error) {
	var p ports
	endpoints, peers := clusterPorts(&p)
	routes := `"nats://` + strings.Join(peers, `", "nats://`) + `"`
	var commands []command
	for i, name := range nodeNames {
		config := filepath.Join(dir, name+".conf")
		err = cmp.Or(err, os.WriteFile(config, fmt.Appendf(nil,
			"server_name: %s\nlisten: %q\njetstream { store_dir: \"data/%[1]s\" }\ncluster { name: bench, listen: %[3]q, routes: [%s] }\n",
			name, endpoints.Nodes[name], peers[i], routes), 0o600))
		commands = append(commands, command{path: l.path(natsServer), args: []string{"--config", config}, ready: listening(endpoints.Nodes[name])})
	}
	return launch{commands: commands, endpoints: endpoints}, cmp.Or(p.release(), err)
}
