// Package tribus runs a real Tribus broker inside a Go program or test.
//
// It is the broker of "tribus serve", with the same doors and the same promises.
// It listens on free loopback ports, or with [NoPorts] on none, and it touches
// no signal, environment variable or global setting.
package tribus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"

	"example.com/tribus/binder"
	"example.com/tribus/internal/server"
)

// An Endpoint is one of the broker's listeners.
type Endpoint string

// The endpoints, named as in the ports file of "tribus serve".
const (
	NATS         Endpoint = server.EndpointNATS
	WebSocket    Endpoint = server.EndpointWebSocket
	NameServer   Endpoint = server.EndpointNameServer
	RocketMQGRPC Endpoint = server.EndpointRocketMQGRPC
	DaprHTTP     Endpoint = server.EndpointDaprHTTP
	DaprGRPC     Endpoint = server.EndpointDaprGRPC
	Admin        Endpoint = server.EndpointAdmin
)

// A Broker is a running broker. It is safe for concurrent use.
type Broker struct {
	server *server.Server
	binder binder.Binder
	memory memoryNetwork // nil if the ports are real
}

// Start opens the data folder dir, which it makes if need be, and returns once every
// door accepts work. Only one broker can have a folder at a time.
func Start(dir string, options ...Option) (*Broker, error) {
	var o settings
	for _, set := range options {
		set(&o)
	}
	c, err := o.config(dir)
	if err != nil {
		return nil, err
	}
	b := new(Broker)
	serverOptions := server.Options{Logger: cmp.Or(o.logger, slog.Default())}
	if o.noPorts {
		b.memory = make(memoryNetwork)
		serverOptions.Listen = b.memory.listen
	}
	if b.server, err = server.Start(c, serverOptions); err != nil {
		return nil, err
	}
	b.binder = b.server.NewBinder()
	return b, nil
}

// Binder returns the broker as package stream takes it, with no network between. It
// is closed with the broker.
func (b *Broker) Binder() binder.Binder { return b.binder }

// Addr returns the host and port of an endpoint, or "" if it has none.
func (b *Broker) Addr(e Endpoint) string {
	if found := b.endpoint(e); found.Address.IsValid() && b.memory == nil {
		return found.Address.String()
	}
	return ""
}

// Dial connects to an endpoint, whether or not it has a port.
func (b *Broker) Dial(ctx context.Context, e Endpoint) (net.Conn, error) {
	switch address := b.endpoint(e).Address; {
	case !address.IsValid():
		return nil, fmt.Errorf("the broker's endpoint %q is not open", e)
	case b.memory != nil:
		return b.memory[address.Port()].DialContext(ctx)
	default:
		return new(net.Dialer).DialContext(ctx, "tcp", address.String())
	}
}

// InProcessConn dials [NATS], so that the broker can be given to nats.InProcessServer.
func (b *Broker) InProcessConn() (net.Conn, error) { return b.Dial(context.Background(), NATS) }

func (b *Broker) endpoint(name Endpoint) server.Endpoint {
	for _, e := range b.server.Endpoints() {
		if e.Name == string(name) {
			return e
		}
	}
	return server.Endpoint{}
}

// Failed is closed if the broker fails for good, as after a disk error. Close then
// returns the cause.
func (b *Broker) Failed() <-chan struct{} { return b.server.Failed() }

// Close lets the work in hand finish, and then closes the doors and the data folder.
// Once ctx ends it cancels handlers and waits for no client, which loses nothing that
// was acknowledged. It may be called again.
func (b *Broker) Close(ctx context.Context) error {
	return errors.Join(b.binder.Close(ctx), b.server.Shutdown(ctx))
}
