// Package server installs Tribus and its peers, and runs them as processes on loopback.
package server

import (
	"context"
	"time"
)

// Spec is one server in one configuration.
type Spec struct {
	Name string
	// Durability says what an acknowledgement from it means.
	Durability string

	programs []*program
	// configure prepares to run the programs in an empty folder.
	configure func(l *Lab, dir string) (launch, error)
}

// Endpoints are the addresses of a running server, and what else its clients need. Those it lacks are empty.
type Endpoints struct {
	NATS string
	// Nodes has the NATS address of each node of a cluster, by name.
	Nodes map[string]string

	NameServer, RocketMQ string
	// ClassPath holds RocketMQ's Java client and benchmark classes.
	ClassPath string
	// WarmUp is how long the server needs under load to compile its hot paths.
	WarmUp time.Duration

	DaprHTTP, DaprGRPC string
	// App is where the sidecar expects its application to listen.
	App string
}

// launch is how to start one server, and how to reach it afterwards.
type launch struct {
	// commands start in order, each once the one before is ready.
	commands  []command
	endpoints Endpoints
	admin     *Admin
	// settled, if set, fails until what follows the first start is over. The wait is no part of start-up.
	settled func(context.Context) error
}

type command struct {
	path      string
	args, env []string
	ready     func(context.Context) error
}
