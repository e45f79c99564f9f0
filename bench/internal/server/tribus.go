package server

import (
	"path/filepath"
	"slices"
)

// tribus is built from the folder above the benchmark.
var tribus = goProgram("tribus", "..", "./cmd/tribus")

// Tribus, with the doors open that a workload needs.
var (
	Tribus = tribusWith(func(_ *Lab, p *ports) ([]string, Endpoints) {
		nats := p.next()
		return []string{"--doors", "nats,admin", "--nats-port", nats}, Endpoints{NATS: address(nats)}
	})
	TribusRocketMQ = tribusWith(rocketMQDoor)
	// TribusForJava is TribusRocketMQ with the Java client at hand.
	TribusForJava = tribusWith(rocketMQDoor, java, rocketMQJars)
	TribusHTTPApp = tribusWith(daprDoor("http"))
	TribusGRPCApp = tribusWith(daprDoor("grpc"))
)

// TribusSidecar is a broker, and beside it a "tribus sidecar" for an HTTP application.
var TribusSidecar = &Spec{Name: Tribus.Name, Durability: Tribus.Durability, programs: Tribus.programs, configure: configureSidecar}

func configureSidecar(l *Lab, dir string) (launch, error) {
	var args []string
	both, err := tribusWith(func(_ *Lab, p *ports) (_ []string, endpoints Endpoints) {
		args, endpoints = sidecarFlags(p, "http")
		return []string{"--doors", "admin"}, endpoints
	}).configure(l, dir)
	args = append([]string{"sidecar", "--broker", both.admin.addr}, args...)
	both.commands = append(both.commands, command{path: l.path(tribus), args: args, ready: listening(both.endpoints.DaprHTTP)})
	return both, err
}

// IsTribus tells the server under test from its peers.
func (s *Spec) IsTribus() bool { return s.programs[0] == tribus }

func rocketMQDoor(l *Lab, p *ports) ([]string, Endpoints) {
	names := p.next()
	broker := p.nextWithVIP()
	return []string{"--doors", "rocketmq,admin", "--nameserver-port", names, "--rocketmq-port", broker, "--rocketmq-grpc-port", "0"},
		Endpoints{NameServer: address(names), RocketMQ: address(broker), ClassPath: l.classPath()}
}

func daprDoor(protocol string) func(*Lab, *ports) ([]string, Endpoints) {
	return func(_ *Lab, p *ports) ([]string, Endpoints) {
		args, endpoints := sidecarFlags(p, protocol)
		return append(args, "--doors", "dapr,admin"), endpoints
	}
}

func tribusWith(doors func(*Lab, *ports) ([]string, Endpoints), clients ...*program) *Spec {
	return &Spec{
		Name:       "Tribus",
		Durability: "It syncs before it acknowledges a publish or confirms an ack. Core NATS messages are not stored.",
		programs:   append([]*program{tribus}, clients...),
		configure: func(l *Lab, dir string) (launch, error) {
			var p ports
			adminPort := p.next()
			args, endpoints := doors(l, &p)
			args = slices.Concat([]string{"serve", "--data", filepath.Join(dir, "data"), "--admin-port", adminPort}, args)
			if l.Profiling {
				args = append(args, "--profiling")
			}
			admin := &Admin{addr: address(adminPort)}
			return launch{commands: []command{{path: l.path(tribus), args: args, ready: admin.healthy}}, endpoints: endpoints, admin: admin}, p.release()
		},
	}
}
