// Package config holds the settings of a server. Each setting is declared
// once, as a flag; a configuration file sets the same flags by name.
package config

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"

	"example.com/tribus/internal/door/nats"
	"example.com/tribus/internal/door/nats/stan"
)

// A Door is one way into the server, with one or more listeners.
type Door string

// The doors, as --doors spells them.
const (
	NATS     Door = "nats"
	RocketMQ Door = "rocketmq"
	Dapr     Door = "dapr"
	Admin    Door = "admin"
)

// Nodes stands for the listener for other nodes. It is no door that --doors can name.
const Nodes Door = "cluster"

var allDoors = []Door{NATS, RocketMQ, Dapr, Admin}

// DefaultAdminPort is where clients of the admin API look unless told otherwise.
const DefaultAdminPort = 8222

// VIPPortOffset is how far below a RocketMQ broker's port clients expect its
// VIP channel.
const VIPPortOffset = 2

// Config is everything that can be set about a server. Start from Default.
type Config struct {
	DataDir  string
	Doors    []Door
	Host     string
	Insecure bool
	// Overrides holds an entry for every door.
	Overrides map[Door]*Override

	NATSPort         Port
	NameServerPort   Port
	RocketMQPort     Port
	RocketMQGRPCPort Port
	DaprHTTPPort     Port
	DaprGRPCPort     Port
	AdminPort        Port

	// PortOffset is added to each of those ports that is not Chosen.
	PortOffset int

	Cluster Cluster

	// NATSWebSocketPort is opened only if it is Chosen.
	NATSWebSocketPort Port
	// NATS holds that door's settings. The server adds what connects it.
	NATS nats.Options
	// STAN is the same for NATS Streaming, which comes through that door.
	STAN stan.Options

	JetStream JetStream

	// AllowReplicas accepts streams and consumers that ask for more copies than there are.
	AllowReplicas bool

	RocketMQ RocketMQSettings

	App App

	LogLevel  slog.Level
	PortsFile string
	Profiling bool
	// OnDemand marks a broker that a sidecar started, and that ends with the last one.
	OnDemand bool

	dataChosen bool
}

// An Override replaces Host and Insecure for one door.
type Override struct {
	Host     string // empty for none
	Insecure *bool  // nil for none
}

// A Port is a TCP port to listen on. Number 0 asks for any free one.
type Port struct {
	Number uint16
	// Chosen is false for a default, which may be given up when it is taken.
	Chosen bool
}

// Default returns the settings of a plain "tribus serve".
func Default() *Config {
	c := &Config{
		DataDir:          defaultDataDir(),
		Doors:            slices.Clone(allDoors),
		Host:             "127.0.0.1",
		Overrides:        make(map[Door]*Override),
		NATSPort:         Port{Number: 4222},
		NameServerPort:   Port{Number: 9876},
		RocketMQPort:     Port{Number: 10911},
		RocketMQGRPCPort: Port{Number: 8081},
		RocketMQ:         defaultRocketMQ(),
		DaprHTTPPort:     Port{Number: defaultDaprHTTPPort},
		DaprGRPCPort:     Port{Number: defaultDaprGRPCPort},
		AdminPort:        Port{Number: DefaultAdminPort},
		NATS:             nats.Options{}.WithDefaultLimits(),
		STAN:             stan.Options{ClusterID: "test-cluster"},
		JetStream:        JetStream{Enabled: true},
		App:              defaultApp(),
		LogLevel:         slog.LevelInfo,
	}
	for _, door := range allDoors {
		c.Overrides[door] = &Override{}
	}
	return c
}

// Opens reports whether door is among those to open.
func (c *Config) Opens(door Door) bool {
	return slices.Contains(c.Doors, door) || door == Nodes && c.Cluster.Node != ""
}

// Validate refuses settings that contradict each other or cannot be obeyed.
func (c *Config) Validate() error {
	switch {
	case c.DataDir == "":
		return errors.New("no data folder: name one with --data")
	case len(c.Doors) == 0:
		return errors.New("--doors names no door")
	case c.Profiling && !c.Opens(Admin):
		return errors.New("--profiling needs the admin door, which --doors leaves out")
	}
	return cmp.Or(c.validatePortOffset(), c.Cluster.validate(), c.validateNATS(), c.JetStream.validate(), c.STAN.Validate(), c.validateRocketMQ(), c.validateApp())
}

func (c *Config) validateApp() error {
	switch {
	case c.Opens(Dapr):
	case c.App.ID != "":
		return errors.New("--app-id needs the dapr door, which --doors leaves out")
	case len(c.App.ResourcePaths) > 0:
		return errors.New("--resources-path needs the dapr door, which --doors leaves out")
	}
	return cmp.Or(c.App.validate(), c.App.refuseLoop(c.DaprHTTPPort, c.DaprGRPCPort))
}
