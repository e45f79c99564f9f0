// Package monitor serves nats-server's monitoring endpoints, for the tools that
// read them. It keeps upstream's names, types and query options. A figure that
// Tribus does not measure is left out, never made up.
package monitor

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/door/nats"
	"example.com/tribus/internal/door/nats/jetstream"
)

// Options say what to describe.
type Options struct {
	Server *nats.Server
	// JetStream is nil if it is not served.
	JetStream *jetstream.Service
	// Where the listeners are. WebSocket is zero if there is none.
	Clients, WebSocket, HTTP netip.AddrPort
}

// Monitor is an http.Handler for the endpoints. It runs nothing between requests.
type Monitor struct {
	http.ServeMux
	options  Options
	server   *nats.Server
	requests map[string]*atomic.Uint64 // by path; fixed by New
	cpu      cpuGauge
}

// An endpoint returns what to answer with. An error is the request's fault,
// unless it wraps errServer.
type endpoint func(q *query) (any, error)

var errServer = errors.New("the server failed")

// New returns a Monitor. Its /healthz assumes that the server accepts work, and
// checks only what the query asks about.
func New(options Options) *Monitor {
	m := &Monitor{options: options, server: options.Server, requests: make(map[string]*atomic.Uint64)}
	m.cpu.start()
	for path, e := range map[string]endpoint{
		"/varz": m.varz, "/connz": m.connz, "/subsz": m.subsz, "/subscriptionsz": m.subsz,
		"/routez": m.routez, "/leafz": m.leafz, "/gatewayz": m.gatewayz,
		"/accountz": m.accountz, "/accstatz": m.accstatz, "/healthz": m.healthz, "/jsz": m.jsz,
	} {
		m.handle(path, e)
	}
	return m
}

func (m *Monitor) handle(path string, e endpoint) {
	requests := new(atomic.Uint64)
	m.requests[path] = requests
	m.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		q := &query{Values: r.URL.Query()}
		body, err := e(q)
		if err = errors.Join(q.err, err); errors.Is(err, errServer) {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		encoder := json.NewEncoder(w)
		if h, ok := body.(health); ok {
			w.WriteHeader(h.code) // and one line, which probes compare as text
		} else {
			encoder.SetIndent("", "  ")
		}
		_ = encoder.Encode(body) // It fails only if the client has gone.
	})
}

// stamp opens every answer.
type stamp struct {
	ServerID string    `json:"server_id"`
	Now      time.Time `json:"now"`
}

func (m *Monitor) stamp() stamp { return stamp{m.server.ID(), time.Now().UTC()} }
