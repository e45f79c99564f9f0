package config

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"example.com/tribus/internal/door/rocketmq/model"
)

// RocketMQSettings are those of that door, other than its ports.
type RocketMQSettings struct {
	// AdvertiseHost is the host that routes name, or empty for the one that the client reached.
	AdvertiseHost string
	// NameServers are others to register with, each a host:port.
	NameServers []string
	// Model lacks what the server adds to connect it.
	Model model.Options
}

func defaultRocketMQ() RocketMQSettings {
	return RocketMQSettings{Model: model.Options{
		Cluster: model.DefaultCluster, BrokerName: model.DefaultBrokerName, DelayLevels: model.DefaultDelayLevels(),
		FirstCheck: model.DefaultFirstCheck, CheckInterval: model.DefaultCheckInterval, MaxChecks: model.DefaultMaxChecks,
	}}
}

func (r *RocketMQSettings) addFlags(flags *pflag.FlagSet) {
	m := &r.Model
	flags.StringVar(&r.AdvertiseHost, "rocketmq-advertise-host", r.AdvertiseHost, "`host` at which RocketMQ clients reach the broker, if it is behind NAT")
	flags.StringVar(&m.Cluster, "rocketmq-cluster", m.Cluster, "`name` of the RocketMQ cluster")
	flags.StringVar(&m.BrokerName, "rocketmq-broker-name", m.BrokerName, "`name` of the RocketMQ broker; no other broker on its NameServers may have it")
	flags.Var((*nameServersValue)(&r.NameServers), "rocketmq-nameservers", "other NameServers to register with, as a `list` of host:port")
	flags.Var((*delayLevelsValue)(&m.DelayLevels), "rocketmq-delay-levels", "delay of each level, as a `list`; retries start at the third")
	flags.DurationVar(&m.FirstCheck, "rocketmq-transaction-timeout", m.FirstCheck, "`time` before producers are asked about a transaction with no verdict")
	flags.DurationVar(&m.CheckInterval, "rocketmq-transaction-check-interval", m.CheckInterval, "`time` between those questions")
	flags.IntVar(&m.MaxChecks, "rocketmq-transaction-check-max", m.MaxChecks, "`number` of questions after which the message is set aside")
}

var (
	// hostName leaves out whatever a client would misread: the Go client cuts
	// addresses out of a route's raw text.
	hostName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,253}$`)
	// A cluster's name starts that of a topic, and so has no dot. A broker's is often that of its host.
	clusterName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,100}$`)
	brokerName  = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,127}$`)
)

func (c *Config) validateRocketMQ() error {
	host, m := c.RocketMQ.AdvertiseHost, c.RocketMQ.Model
	address, notIP := netip.ParseAddr(host)
	switch {
	case c.RocketMQPort.Number != 0 && c.RocketMQPort.Number <= VIPPortOffset:
		return fmt.Errorf("--rocketmq-port %d leaves no room for the VIP channel, %d below it", c.RocketMQPort.Number, VIPPortOffset)
	case !clusterName.MatchString(m.Cluster):
		return fmt.Errorf("--rocketmq-cluster %q must be 1 to 100 letters, digits, - or _", m.Cluster)
	case !brokerName.MatchString(m.BrokerName):
		return fmt.Errorf("--rocketmq-broker-name %q must be 1 to 127 letters, digits, dots, - or _", m.BrokerName)
	case m.FirstCheck <= 0 || m.FirstCheck > model.MaxDelay:
		return errors.New("--rocketmq-transaction-timeout must be above zero, and at most a year")
	case m.CheckInterval <= 0 || m.CheckInterval > model.MaxDelay:
		return errors.New("--rocketmq-transaction-check-interval must be above zero, and at most a year")
	case m.MaxChecks < 1 || m.MaxChecks > math.MaxUint8:
		return fmt.Errorf("--rocketmq-transaction-check-max must be 1 to %d", math.MaxUint8)
	case len(c.RocketMQ.NameServers) > 0 && !c.Opens(RocketMQ):
		return errors.New("--rocketmq-nameservers needs the rocketmq door, which --doors leaves out")
	case host == "":
	case !c.Opens(RocketMQ):
		return errors.New("--rocketmq-advertise-host needs the rocketmq door, which --doors leaves out")
	case notIP != nil && !hostName.MatchString(host), address.IsUnspecified(), address.Zone() != "":
		return fmt.Errorf("--rocketmq-advertise-host %q must be a name or IP address that clients can dial, without a port", host)
	}
	return nil
}

// nameServersValue also takes the semicolons of upstream's namesrvAddr.
type nameServersValue []string

func (n *nameServersValue) Set(text string) error {
	addresses := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ';' || r == ' ' })
	for _, address := range addresses {
		var port Port
		if host, number, err := net.SplitHostPort(address); err != nil || host == "" || port.Set(number) != nil || port.Number == 0 {
			return fmt.Errorf("%q is not a host:port", address)
		}
	}
	slices.Sort(addresses)
	*n = slices.Compact(addresses)
	return nil
}

func (n *nameServersValue) String() string { return strings.Join(*n, ",") }
func (*nameServersValue) Type() string     { return "list" }

type delayLevelsValue []time.Duration

func (d *delayLevelsValue) Set(text string) (err error) {
	*d, err = model.ParseDelayLevels(text)
	return err
}

func (d *delayLevelsValue) String() string { return model.FormatDelayLevels(*d) }
func (*delayLevelsValue) Type() string     { return "list" }
