package server

import (
	"net"
	"net/netip"
	"strings"
	"testing"

	"example.com/tribus/internal/config"
)

// freePortsConfig opens every door on a free port.
func freePortsConfig(t *testing.T) *config.Config {
	c := config.Default()
	c.DataDir = t.TempDir()
	for _, port := range []*config.Port{&c.NATSPort, &c.NameServerPort, &c.RocketMQPort, &c.RocketMQGRPCPort, &c.DaprHTTPPort, &c.DaprGRPCPort, &c.AdminPort} {
		port.Number = 0
	}
	return c
}

func tryListen(t *testing.T, c *config.Config) (endpoints, error) {
	t.Helper()
	hosts, err := c.ResolveHosts()
	if err != nil {
		t.Fatal(err)
	}
	all, err := listen(c, hosts, nil)
	t.Cleanup(all.close)
	return all, err
}

// occupy returns endpoints that hold their ports until the test ends.
func occupy(t *testing.T) endpoints {
	t.Helper()
	all, err := tryListen(t, freePortsConfig(t))
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func (all endpoints) portOf(name string) uint16 { return all.named(name).Address.Port() }

func (all endpoints) closedNames() string {
	var names []string
	for _, e := range all {
		if !all.listening(e.Name) {
			names = append(names, e.Name)
		}
	}
	return strings.Join(names, " ")
}

func TestFreePortsKeepTheVIPChannelBelowTheBroker(t *testing.T) {
	all := occupy(t)
	if closed := all.closedNames(); closed != "" {
		t.Fatalf("closed: %s", closed)
	}
	if broker, vip := all.portOf(EndpointRocketMQ), all.portOf(EndpointRocketMQVIP); vip != broker-2 {
		t.Errorf("broker on %d, VIP channel on %d", broker, vip)
	}
}

func TestTakenDefaultPortClosesItsListener(t *testing.T) {
	c := freePortsConfig(t)
	c.NATSPort.Number = occupy(t).portOf(EndpointNATS)
	all, err := tryListen(t, c)
	if err != nil {
		t.Fatal(err)
	}
	if closed, why := all.closedNames(), all.named(EndpointNATS).WhyClosed; closed != "nats" || !strings.Contains(why, "--nats-port") {
		t.Errorf("closed %q because %q", closed, why)
	}
}

func TestNameServerDoesNotRouteToAStranger(t *testing.T) {
	c := freePortsConfig(t)
	c.RocketMQPort.Number = occupy(t).portOf(EndpointRocketMQ)
	all, err := tryListen(t, c)
	if err != nil {
		t.Fatal(err)
	}
	if closed := all.closedNames(); closed != "nameserver rocketmq rocketmq-vip rocketmq-grpc" {
		t.Errorf("closed %q", closed)
	}
}

func TestFatalPorts(t *testing.T) {
	held := occupy(t)
	taken := held.portOf(EndpointNATS)
	tests := map[string]struct {
		change func(*config.Config)
		want   string
	}{
		"chosen": {
			func(c *config.Config) { c.AdminPort = config.Port{Number: taken, Chosen: true} },
			"is taken; free it, or choose another with --admin-port",
		},
		"default of an app's sidecar": {
			func(c *config.Config) { c.App.ID, c.DaprHTTPPort.Number = "shop", taken },
			"Dapr HTTP cannot listen",
		},
		"the only one": {
			func(c *config.Config) { c.Doors, c.NATSPort.Number = []config.Door{config.NATS}, taken },
			"no listener could be opened",
		},
		"wanted twice": {
			func(c *config.Config) { c.NATSPort.Number, c.AdminPort.Number = taken, taken },
			"NATS (--nats-port) and Admin HTTP (--admin-port) both want",
		},
	}
	for name, tt := range tests {
		c := freePortsConfig(t)
		tt.change(c)
		if _, err := tryListen(t, c); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%s: got error %v, want one with %q", name, err, tt.want)
		}
	}
}

func TestTakenDefaultPortOffLoopbackIsFatal(t *testing.T) {
	// Bound to every interface, but never accepted from.
	holder, err := net.Listen("tcp4", "0.0.0.0:0")
	if err != nil {
		t.Fatal(err)
	}
	defer holder.Close()

	c := freePortsConfig(t)
	c.Overrides[config.NATS] = &config.Override{Host: "0.0.0.0", Insecure: new(true)}
	c.NATSPort.Number = netip.MustParseAddrPort(holder.Addr().String()).Port()
	if _, err := tryListen(t, c); err == nil || !strings.Contains(err.Error(), "NATS cannot listen") {
		t.Errorf("got error %v", err)
	}
}
