package config

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// Flags returns a flag for each setting. Setting one changes c.
func (c *Config) Flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	flags.SortFlags = false

	flags.Var(dataValue{c}, "data", "`folder` that holds the messages")
	flags.Var((*doorsValue)(&c.Doors), "doors", "doors to open, as a comma-separated `list`")
	flags.StringVar(&c.Host, "host", c.Host, "`address` to listen on")
	flags.BoolVar(&c.Insecure, "insecure", c.Insecure, "allow listening off loopback without credentials")

	flags.Var(&c.NATSPort, "nats-port", "port for NATS and JetStream")
	flags.Var(&c.NameServerPort, "nameserver-port", "port for the RocketMQ NameServer")
	flags.Var(&c.RocketMQPort, "rocketmq-port", "port for the RocketMQ broker; its VIP channel is 2 below")
	flags.Var(&c.RocketMQGRPCPort, "rocketmq-grpc-port", "port for RocketMQ's 5.x gRPC clients")
	flags.Var(&c.DaprHTTPPort, "dapr-http-port", "port for the Dapr HTTP API")
	flags.Var(&c.DaprGRPCPort, "dapr-grpc-port", "port for the Dapr gRPC API")
	flags.Var(&c.AdminPort, "admin-port", "port for the admin API and /healthz")
	flags.IntVar(&c.PortOffset, "port-offset", c.PortOffset, "`number` to add to each default port above, to run several servers on one address")

	c.Cluster.addFlags(flags)

	flags.BoolVar(&c.AllowReplicas, "allow-replicas", c.AllowReplicas, "for development: accept num_replicas above 1, but keep one copy")

	c.App.addFlags(flags, "dapr-config")

	flags.Var((*levelValue)(&c.LogLevel), "log-level", "least `level` to log: debug, info, warn or error")
	flags.Var((*pathValue)(&c.PortsFile), "ports-file", "once ready, write the bound addresses to this `file` as JSON")
	flags.BoolVar(&c.Profiling, "profiling", c.Profiling, "serve Go profiles under /debug/pprof/ on the admin port")
	flags.BoolVar(&c.OnDemand, "on-demand", c.OnDemand, "exit once no sidecar is connected, or if another broker has the data folder")
	flags.Lookup("on-demand").Hidden = true

	c.addNATSFlags(flags)
	c.JetStream.addFlags(flags)
	c.addSTANFlags(flags)
	c.RocketMQ.addFlags(flags)

	for _, door := range allDoors {
		override := c.Overrides[door]
		flags.StringVar(&override.Host, string(door)+"-host", override.Host, fmt.Sprintf("`address` for the %s door, in place of --host", door))
		insecure := optionalValue[bool]{&override.Insecure, "bool", strconv.ParseBool}
		flags.VarPF(insecure, string(door)+"-insecure", "", fmt.Sprintf("--insecure for the %s door alone", door)).NoOptDefVal = "true"
	}
	return flags
}

// Set implements pflag.Value. It reads decimal only, so 04222 is not octal.
func (p *Port) Set(text string) error {
	number, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return errors.New("a port is a whole number from 0 to 65535")
	}
	*p = Port{Number: uint16(number), Chosen: true}
	return nil
}

func (p *Port) String() string { return strconv.Itoa(int(p.Number)) }

// Type implements pflag.Value.
func (*Port) Type() string { return "port" }

// An optionalValue is a setting that is nil until it is set.
type optionalValue[T any] struct {
	target **T
	kind   string
	parse  func(string) (T, error)
}

func (o optionalValue[T]) Set(text string) error {
	value, err := o.parse(text)
	if err == nil {
		*o.target = &value
	}
	return err
}

func (o optionalValue[T]) String() string {
	if *o.target == nil {
		return ""
	}
	return fmt.Sprint(**o.target)
}

func (o optionalValue[T]) Type() string { return o.kind }

// pathType marks a flag that a configuration file reads relative to itself.
const pathType = "path"

type pathValue string

func (p *pathValue) Set(text string) error {
	*p = pathValue(text)
	return nil
}

func (p *pathValue) String() string { return string(*p) }
func (*pathValue) Type() string     { return pathType }

type doorsValue []Door

func (d *doorsValue) Set(text string) error {
	var doors []Door
	for name := range strings.SplitSeq(text, ",") {
		door := Door(strings.ToLower(strings.TrimSpace(name)))
		if !slices.Contains(allDoors, door) {
			return fmt.Errorf("there is no door %q: choose from %s", door, (*doorsValue)(&allDoors))
		}
		doors = append(doors, door)
	}
	*d = doors
	return nil
}

func (d *doorsValue) String() string {
	names := make([]string, len(*d))
	for i, door := range *d {
		names[i] = string(door)
	}
	return strings.Join(names, ",")
}

func (*doorsValue) Type() string { return "list" }

type levelValue slog.Level

func (l *levelValue) Set(text string) error {
	if strings.EqualFold(text, "fatal") || strings.EqualFold(text, "panic") { // Dapr's two highest
		text = "error"
	}
	if (*slog.Level)(l).UnmarshalText([]byte(text)) != nil {
		return errors.New("choose debug, info, warn or error")
	}
	return nil
}

func (l *levelValue) String() string { return strings.ToLower(slog.Level(*l).String()) }
func (*levelValue) Type() string     { return "level" }
