package server

import (
	"net"
	"path/filepath"
)

// Tribus is built from the folder above the benchmark.
var Tribus = &Spec{
	Name:       "Tribus",
	Durability: "It syncs before it acknowledges a publish or confirms an ack. Core NATS messages are not stored.",
	program:    &program{name: "tribus", module: "..", pkg: "./cmd/tribus"},
	configure:  configureTribus,
}

func configureTribus(dir string, profiling bool) (launch, error) {
	ports, err := freePorts(2)
	if err != nil {
		return launch{}, err
	}
	natsPort, adminPort := ports[0], ports[1]
	args := []string{
		"serve", "--data", filepath.Join(dir, "data"),
		"--doors", "nats,admin", "--nats-port", natsPort, "--admin-port", adminPort,
	}
	if profiling {
		args = append(args, "--profiling")
	}
	admin := &Admin{addr: net.JoinHostPort(loopback, adminPort)}
	return launch{
		args:      args,
		endpoints: Endpoints{NATS: net.JoinHostPort(loopback, natsPort)},
		admin:     admin,
		ready:     admin.healthy,
	}, nil
}
