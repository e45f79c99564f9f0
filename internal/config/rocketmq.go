package config

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"

	"github.com/spf13/pflag"
)

// RocketMQSettings are those of that door, other than its ports.
type RocketMQSettings struct {
	// AdvertiseHost is the host that routes name, or empty for the one that the client reached.
	AdvertiseHost string
}

func defaultRocketMQ() RocketMQSettings { return RocketMQSettings{} }

func (r *RocketMQSettings) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&r.AdvertiseHost, "rocketmq-advertise-host", r.AdvertiseHost, "`host` at which RocketMQ clients reach the broker, if it is behind NAT")
}

// hostName leaves out whatever a client would misread: the Go client cuts
// addresses out of a route's raw text.
var hostName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,253}$`)

func (c *Config) validateRocketMQ() error {
	host := c.RocketMQ.AdvertiseHost
	address, notIP := netip.ParseAddr(host)
	switch {
	case c.RocketMQPort.Number != 0 && c.RocketMQPort.Number <= VIPPortOffset:
		return fmt.Errorf("--rocketmq-port %d leaves no room for the VIP channel, %d below it", c.RocketMQPort.Number, VIPPortOffset)
	case host == "":
	case !c.Opens(RocketMQ):
		return errors.New("--rocketmq-advertise-host needs the rocketmq door, which --doors leaves out")
	case notIP != nil && !hostName.MatchString(host), address.IsUnspecified(), address.Zone() != "":
		return fmt.Errorf("--rocketmq-advertise-host %q must be a name or IP address that clients can dial, without a port", host)
	}
	return nil
}
