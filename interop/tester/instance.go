package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"example.com/tribus/internal/admin"
)

const (
	// clusterName is the one that a node has unless it is told another.
	clusterName = "tribus"
	maxNodes    = 7
)

// An instance is one server, or the nodes of one cluster.
type instance []*server

// newInstance starts servers. On an error, it returns those that are to be destroyed.
func newInstance(binary string, r *request, size int) (in instance, err error) {
	for range size {
		s, err := newServer(binary, r.Name, r.JetStream)
		if err != nil {
			return in, err
		}
		in = append(in, s)
	}
	if size > 1 {
		if err := in.introduce(); err != nil {
			return in, err
		}
	}
	for _, s := range in {
		if err := s.configure(r.Snippets); err != nil {
			return in, err
		}
		if err := s.start(); err != nil {
			return in, err
		}
	}
	if size > 1 {
		err = in.awaitFormed()
	}
	return in, err
}

// introduce gives each server a free port for its peers, and the addresses of all.
func (in instance) introduce() error {
	var peers []string
	for _, s := range in {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer listener.Close()
		peers = append(peers, s.name+"="+listener.Addr().String())
	}
	for _, s := range in {
		s.peers = strings.Join(peers, ",")
	}
	return nil
}

// awaitFormed lets a case stop a node at once: a new cluster needs all of them.
func (in instance) awaitFormed() error {
	deadline := time.Now().Add(patience)
	for _, s := range in {
		for err := s.checkJoined(len(in)); err != nil; err = s.checkJoined(len(in)) {
			if time.Now().After(deadline) {
				return fmt.Errorf("node %s has not joined: %w", s.name, err)
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
	return nil
}

func (s *server) checkJoined(size int) error {
	client, err := admin.NewClient(fmt.Sprint("127.0.0.1:", s.ports["admin"]))
	if err != nil {
		return err
	}
	status, err := client.Cluster(context.Background())
	if err != nil {
		return err
	}
	if !status.Ready {
		return errors.New(status.Problem)
	}
	for _, node := range status.Nodes {
		// Until then leaders move, which ends the pulls that a case has waiting.
		if even := len(status.Shards) / size; node.Leads < even || node.Leads > even+1 {
			return fmt.Errorf("node %s leads %d shards", node.Name, node.Leads)
		}
	}
	nc, err := nats.Connect(fmt.Sprint("127.0.0.1:", s.ports["nats"]))
	if err != nil {
		return err
	}
	defer nc.Close()
	if known := len(nc.Servers()); known < size {
		return fmt.Errorf("it tells clients of %d servers", known)
	}
	return nil
}

func (in instance) id() string { return in[0].name }

func (in instance) describe() object {
	kind, cluster := "server", ""
	if len(in) > 1 {
		kind, cluster = "cluster", clusterName
	}
	var servers []object
	for _, s := range in {
		servers = append(servers, object{
			"name": s.name, "cluster": cluster, "running": true,
			"port": s.ports["nats"], "ports": object{"websocket": s.ports["nats-websocket"]},
		})
	}
	return object{"id": in.id(), "kind": kind, "servers": servers}
}

func (in instance) destroy() (err error) {
	for _, s := range in {
		err = errors.Join(err, s.destroy())
	}
	return err
}
