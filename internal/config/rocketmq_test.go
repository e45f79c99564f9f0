package config

import (
	"strings"
	"testing"
)

func TestRocketMQAdvertiseHost(t *testing.T) {
	for args, valid := range map[string]bool{
		"mq.example": true, "192.0.2.1": true, "2001:db8::1": true,
		"mq.example:10911": false, "a,b": false, "0.0.0.0": false, "fe80::1%eth0": false, "mq.example --doors nats": false,
	} {
		c, _, err := load(t, "--rocketmq-advertise-host "+args, "")
		if err == nil {
			err = c.Validate()
		}
		if (err == nil) != valid || err != nil && !strings.Contains(err.Error(), "--rocketmq-advertise-host") {
			t.Errorf("%s: got %v", args, err)
		}
	}
}
