package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	door "example.com/tribus/internal/door/nats"
	"example.com/tribus/internal/router"
)

// A service answers the requests of github.com/synadia-io/orbit.go/ntf-client,
// one at a time.
type service struct {
	url    string
	binary string
	logger *slog.Logger
	bus    *door.Server
	conn   *nats.Conn

	mu        sync.Mutex
	instances map[string]instance // nil once closed
}

// A request has the fields of every kind that is served.
type request struct {
	Instance    string            `json:"instance_id"`
	Name        string            `json:"name"`
	Description string            `json:"description"`
	Servers     int               `json:"servers"`
	JetStream   bool              `json:"jetstream"`
	Snippets    map[string]string `json:"snippets"`

	TLS                  any      `json:"tls"`
	Template             string   `json:"template"`
	ClusterName          string   `json:"cluster_name"`
	ServerNames          []string `json:"server_names"`
	Trace, Proxy, Toxics bool
}

type object = map[string]any

func startService(binary string, logger *slog.Logger) (*service, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &service{
		url: "nats://" + listener.Addr().String(), binary: binary, logger: logger,
		bus: door.New(door.Options{Router: router.New()}), instances: make(map[string]instance),
	}
	go func() { _ = s.bus.Serve(listener) }() // If it fails, so does every request.

	if s.conn, err = nats.Connect(s.url); err == nil {
		_, err = s.conn.Subscribe("tester.>", s.respond)
		err = errors.Join(err, s.conn.Flush())
	}
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *service) close() error {
	s.conn.Close()
	err := s.bus.Shutdown(context.Background())

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, in := range s.instances {
		err = errors.Join(err, in.destroy())
	}
	s.instances = nil
	return err
}

func (s *service) respond(m *nats.Msg) {
	var r request
	var answer object
	err := json.Unmarshal(m.Data, &r)
	if err == nil {
		answer, err = s.handle(strings.TrimPrefix(m.Subject, "tester."), &r)
	}
	response := nats.NewMsg(m.Reply)
	if err == nil {
		response.Data, err = json.Marshal(answer)
	}
	if err != nil {
		s.logger.Warn("refused", "request", m.Subject, "case", r.Description, "reason", err)
		response.Header.Set(micro.ErrorHeader, strings.Join(strings.Fields(err.Error()), " "))
		response.Header.Set(micro.ErrorCodeHeader, "500")
	}
	_ = m.RespondMsg(response) // The case that asked reports a missing answer.
}

func (s *service) handle(operation string, r *request) (object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.instances == nil:
		return nil, errors.New("the tester is closing")
	case operation == "create.super-cluster":
		return nil, needs("gateways")
	case r.TLS != nil:
		return nil, needs("TLS")
	case r.Template != "" || r.Trace || r.Proxy || r.Toxics:
		return nil, errors.New("the tester has no templates or proxies")
	case operation == "create.server":
		return s.create(r, 1)
	case operation == "create.cluster" && (r.Servers < 2 || r.Servers > maxNodes || r.Name+r.ClusterName != "" || r.ServerNames != nil):
		return nil, fmt.Errorf("the tester's clusters have 2 to %d servers, and names of its own choice", maxNodes)
	case operation == "create.cluster":
		return s.create(r, r.Servers)
	}

	in := s.instances[r.Instance]
	if in != nil && operation == "destroy" {
		delete(s.instances, r.Instance)
		return object{"destroyed": true}, in.destroy()
	}
	server := s.find(r.Instance, r.Name)
	if server == nil {
		return nil, fmt.Errorf("there is no server %q in an instance %q", r.Name, r.Instance)
	}
	switch operation {
	case "stop.server":
		return object{"shutdown": true}, server.stop()
	case "start.server":
		return object{"started": true}, server.start()
	case "update.server":
		return object{"updated": true}, server.configure(r.Snippets)
	case "reload.server":
		return object{"reloaded": true}, server.reload()
	}
	return nil, fmt.Errorf("the tester does not serve %q", operation)
}

// find returns the server with a name, or nil. It looks in every instance if id is empty.
func (s *service) find(id, name string) *server {
	for _, in := range s.instances {
		for _, server := range in {
			if server.name == name && (id == "" || id == in.id()) {
				return server
			}
		}
	}
	return nil
}

func (s *service) create(r *request, size int) (object, error) {
	in, err := newInstance(s.binary, r, size)
	if err != nil {
		return nil, errors.Join(err, in.destroy())
	}
	s.instances[in.id()] = in
	s.logger.Info("started", "case", r.Description, "instance", in.id(), "servers", size)
	return in.describe(), nil
}
