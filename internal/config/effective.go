package config

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
)

// Effective returns a copy of c with the defaults that follow from other
// settings filled in. c stays as its flags set it, so that a reload can tell
// what has changed.
func (c *Config) Effective() *Config {
	e := *c
	if e.PortOffset != 0 && e.validatePortOffset() == nil {
		for _, port := range e.defaultPorts() {
			*port = Port{Number: port.Number + uint16(e.PortOffset), Chosen: true}
		}
	}
	if node := e.Cluster.Node; node != "" {
		e.NATS.ServerName = cmp.Or(e.NATS.ServerName, node)
		if !e.dataChosen && e.DataDir != "" && e.DataDir == defaultDataDir() && os.Getenv(DataVariable) == "" {
			e.DataDir = filepath.Join(e.DataDir+"-nodes", node)
		}
	}
	return &e
}

// defaultPorts returns the doors' ports that have not been set.
func (c *Config) defaultPorts() (ports []*Port) {
	for _, port := range []*Port{&c.NATSPort, &c.NameServerPort, &c.RocketMQPort, &c.RocketMQGRPCPort, &c.DaprHTTPPort, &c.DaprGRPCPort, &c.AdminPort} {
		if !port.Chosen && port.Number != 0 {
			ports = append(ports, port)
		}
	}
	return ports
}

func (c *Config) validatePortOffset() error {
	for _, port := range c.defaultPorts() {
		if most := math.MaxUint16 - int(port.Number); c.PortOffset < 0 || c.PortOffset > most {
			return fmt.Errorf("--port-offset must be from 0 to %d, to leave room above port %d", most, port.Number)
		}
	}
	return nil
}

// A dataValue notes that the data folder was named, even if as the default.
type dataValue struct{ config *Config }

func (d dataValue) Set(text string) error {
	d.config.DataDir, d.config.dataChosen = text, true
	return nil
}

func (d dataValue) String() string { return d.config.DataDir }
func (dataValue) Type() string     { return pathType }
