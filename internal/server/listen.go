package server

import (
	"errors"
	"fmt"
	"net"
	"net/netip"

	"example.com/tribus/internal/config"
	"example.com/tribus/internal/door"
)

// The names of the endpoints. Scripts rely on them.
const (
	EndpointNATS         = "nats"
	EndpointWebSocket    = "nats-websocket"
	EndpointNameServer   = "nameserver"
	EndpointRocketMQ     = "rocketmq"
	EndpointRocketMQVIP  = "rocketmq-vip"
	EndpointRocketMQGRPC = "rocketmq-grpc"
	EndpointDaprHTTP     = "dapr-http"
	EndpointDaprGRPC     = "dapr-grpc"
	EndpointAdmin        = "admin"
	EndpointCluster      = "cluster"
)

// freePairAttempts bounds the search for a free port with a free VIP port.
const freePairAttempts = 16

// An Endpoint is one listener of an open door.
type Endpoint struct {
	Name  string
	Title string
	// Address is where it listens, unless it is closed.
	Address netip.AddrPort
	// WhyClosed is empty if it listens, and otherwise says how to open it.
	WhyClosed string

	door     config.Door
	portFlag string
	port     config.Port
	listen   listenFunc
	listener net.Listener
}

type listenFunc = func(netip.AddrPort) (net.Listener, error)

// endpoints are in the order in which they are shown.
type endpoints []*Endpoint

func planEndpoints(c *config.Config, listen listenFunc) endpoints {
	vipPort := c.RocketMQPort
	if vipPort.Number != 0 {
		vipPort.Number -= config.VIPPortOffset
	}
	// An app's SDK would go on to publish to whatever holds its sidecar's port.
	daprPort := func(p config.Port) config.Port {
		return config.Port{Number: p.Number, Chosen: p.Chosen || c.App.ID != ""}
	}

	var planned endpoints
	for _, e := range (endpoints{
		{Name: EndpointNATS, Title: "NATS", door: config.NATS, portFlag: "--nats-port", port: c.NATSPort},
		{Name: EndpointWebSocket, Title: "NATS WebSocket", door: config.NATS, portFlag: "--nats-websocket-port", port: c.NATSWebSocketPort},
		{Name: EndpointNameServer, Title: "RocketMQ NameServer", door: config.RocketMQ, portFlag: "--nameserver-port", port: c.NameServerPort},
		{Name: EndpointRocketMQ, Title: "RocketMQ broker", door: config.RocketMQ, portFlag: "--rocketmq-port", port: c.RocketMQPort},
		{Name: EndpointRocketMQVIP, Title: "RocketMQ VIP channel", door: config.RocketMQ, portFlag: "--rocketmq-port", port: vipPort},
		{Name: EndpointRocketMQGRPC, Title: "RocketMQ gRPC", door: config.RocketMQ, portFlag: "--rocketmq-grpc-port", port: c.RocketMQGRPCPort},
		{Name: EndpointDaprHTTP, Title: "Dapr HTTP", door: config.Dapr, portFlag: "--dapr-http-port", port: daprPort(c.DaprHTTPPort)},
		{Name: EndpointDaprGRPC, Title: "Dapr gRPC", door: config.Dapr, portFlag: "--dapr-grpc-port", port: daprPort(c.DaprGRPCPort)},
		{Name: EndpointAdmin, Title: "Admin HTTP", door: config.Admin, portFlag: "--admin-port", port: c.AdminPort},
		{Name: EndpointCluster, Title: "Other nodes", door: config.Nodes, portFlag: "--cluster-port", port: c.Cluster.ListenPort()},
	}) {
		if c.Opens(e.door) && (e.Name != EndpointWebSocket || e.port.Chosen) {
			e.listen = listen
			planned = append(planned, e)
		}
	}
	return planned
}

// listen binds the endpoints of the open doors. A default port that is taken on
// loopback closes its endpoint. Any other failure is an error.
func listen(c *config.Config, hosts map[config.Door]netip.Addr, open listenFunc) (endpoints, error) {
	if open == nil {
		open = door.Listen
	}
	all := planEndpoints(c, open)
	if err := all.bind(hosts); err != nil {
		all.close()
		return nil, err
	}
	return all, nil
}

func (all endpoints) bind(hosts map[config.Door]netip.Addr) error {
	// Numbered ports go first, so that the system cannot hand one out as free.
	if err := all.bindNumbered(hosts); err != nil {
		return err
	}
	if err := all.bindFree(hosts); err != nil {
		return err
	}
	if broker := all.named(EndpointRocketMQ); broker != nil && broker.listener == nil {
		// Routes would send clients to whatever holds the broker's port.
		for _, name := range []string{EndpointNameServer, EndpointRocketMQVIP, EndpointRocketMQGRPC} {
			all.named(name).close("it needs the RocketMQ broker")
		}
	}
	for _, e := range all {
		if e.listener != nil {
			return nil
		}
	}
	return fmt.Errorf("no listener could be opened. %s: %s", all[0].Title, all[0].WhyClosed)
}

func (all endpoints) bindNumbered(hosts map[config.Door]netip.Addr) error {
	claimed := make(map[netip.AddrPort]*Endpoint)
	for _, e := range all {
		if e.port.Number == 0 {
			continue
		}
		address := netip.AddrPortFrom(hosts[e.door], e.port.Number)
		if other := claimed[address]; other != nil {
			return fmt.Errorf("%s (%s) and %s (%s) both want %s", other.Title, other.portFlag, e.Title, e.portFlag, address)
		}
		claimed[address] = e

		switch err := e.open(address); {
		case err == nil:
		case !isTaken(err) && e.door == config.Nodes:
			return fmt.Errorf("%w: if this node's address in --peers is translated, say where to listen with --cluster-host and --cluster-port", err)
		case !isTaken(err):
			return fmt.Errorf("%s (%s): %w", e.Title, e.portFlag, err)
		case e.port.Chosen || !address.Addr().IsLoopback():
			return fmt.Errorf("%s cannot listen: %s is taken; free it, or choose another with %s", e.Title, address, e.portFlag)
		default:
			e.close(fmt.Sprintf("port %d is taken; choose another with %s", e.port.Number, e.portFlag))
		}
	}
	return nil
}

func (all endpoints) bindFree(hosts map[config.Door]netip.Addr) error {
	for _, e := range all {
		var err error
		switch anyPort := netip.AddrPortFrom(hosts[e.door], 0); {
		case e.port.Number != 0, e.Name == EndpointRocketMQVIP:
		case e.Name == EndpointRocketMQ:
			err = openFreePair(e, all.named(EndpointRocketMQVIP), anyPort)
		default:
			err = e.open(anyPort)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", e.Title, err)
		}
	}
	return nil
}

// openFreePair opens broker on any port, and vip below it if that can be had.
func openFreePair(broker, vip *Endpoint, anyPort netip.AddrPort) error {
	for range freePairAttempts {
		broker.close("")
		if err := broker.open(anyPort); err != nil {
			return err
		}
		if vip.open(netip.AddrPortFrom(anyPort.Addr(), broker.Address.Port()-config.VIPPortOffset)) == nil {
			return nil
		}
	}
	vip.close("its port is taken; choose another with " + vip.portFlag)
	return nil
}

func (e *Endpoint) open(address netip.AddrPort) error {
	listener, err := e.listen(address)
	if err != nil {
		return err
	}
	e.listener = listener
	e.Address = netip.AddrPortFrom(address.Addr(), listener.Addr().(*net.TCPAddr).AddrPort().Port())
	return nil
}

func (e *Endpoint) close(why string) {
	if e.listener != nil {
		e.listener.Close()
	}
	if e.WhyClosed == "" {
		e.WhyClosed = why
	}
	e.listener, e.Address = nil, netip.AddrPort{}
}

func (all endpoints) close() {
	for _, e := range all {
		e.close("")
	}
}

// named returns nil for an endpoint of a door that is not open.
func (all endpoints) named(name string) *Endpoint {
	for _, e := range all {
		if e.Name == name {
			return e
		}
	}
	return nil
}

// listening reports whether the named endpoint has a listener.
func (all endpoints) listening(name string) bool {
	e := all.named(name)
	return e != nil && e.listener != nil
}

// address returns where the named endpoint listens, or zero if it does not.
func (all endpoints) address(name string) netip.AddrPort {
	if e := all.named(name); e != nil {
		return e.Address
	}
	return netip.AddrPort{}
}

func isTaken(err error) bool {
	for _, taken := range takenErrors {
		if errors.Is(err, taken) {
			return true
		}
	}
	return false
}
