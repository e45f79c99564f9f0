package config

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
)

// hostName leaves out whatever a client would misread: the Go client cuts
// addresses out of a route's raw text.
var hostName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,253}$`)

func (c *Config) validateRocketMQ() error {
	host := c.RocketMQAdvertiseHost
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
