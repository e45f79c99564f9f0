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
// one at a time. An instance there is a group of servers. Here it is always
// one, and they share a name.
type service struct {
	url    string
	binary string
	logger *slog.Logger
	bus    *door.Server
	conn   *nats.Conn

	mu      sync.Mutex
	servers map[string]*server // nil once closed
}

// A request has the fields of every kind that is served.
type request struct {
	Instance    string            `json:"instance_id"`
	Name        string            `json:"name"`
	Description string            `json:"description"`
	JetStream   bool              `json:"jetstream"`
	Snippets    map[string]string `json:"snippets"`

	TLS                  any    `json:"tls"`
	Template             string `json:"template"`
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
		bus: door.New(door.Options{Router: router.New()}), servers: make(map[string]*server),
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
	for _, server := range s.servers {
		err = errors.Join(err, server.destroy())
	}
	s.servers = nil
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
	case s.servers == nil:
		return nil, errors.New("the tester is closing")
	case strings.HasSuffix(operation, "cluster"):
		return nil, needs("a cluster")
	case r.TLS != nil:
		return nil, needs("TLS")
	case r.Template != "" || r.Trace || r.Proxy || r.Toxics:
		return nil, errors.New("the tester has no templates or proxies")
	case operation == "create.server":
		return s.create(r)
	}

	server := s.servers[r.Instance]
	if server == nil {
		return nil, fmt.Errorf("there is no instance %q", r.Instance)
	}
	switch operation {
	case "destroy":
		delete(s.servers, server.name)
		return object{"destroyed": true}, server.destroy()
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

func (s *service) create(r *request) (object, error) {
	server, err := newServer(s.binary, r.Name, r.JetStream)
	if err != nil {
		return nil, err
	}
	if err = server.configure(r.Snippets); err == nil {
		err = server.start()
	}
	if err != nil {
		return nil, errors.Join(err, server.destroy())
	}
	s.servers[server.name] = server
	s.logger.Info("started", "case", r.Description, "server", server.name)
	return object{"id": server.name, "kind": "server", "servers": []object{{
		"name": server.name, "running": true,
		"port": server.ports["nats"], "ports": object{"websocket": server.ports["nats-websocket"]},
	}}}, nil
}
