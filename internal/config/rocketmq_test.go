package config

import (
	"fmt"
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

func TestRocketMQSettingsAreRefusedByName(t *testing.T) {
	for _, args := range []string{
		"--rocketmq-cluster a.b", "--rocketmq-broker-name a,b", "--rocketmq-delay-levels 1s,soon",
		"--rocketmq-transaction-timeout 0s", "--rocketmq-transaction-check-interval -1s", "--rocketmq-transaction-check-max 256",
		"--rocketmq-nameservers ns", "--rocketmq-nameservers ns:0", "--rocketmq-nameservers ns:1 --doors nats",
	} {
		c := Default()
		err := c.Flags().Parse(strings.Fields(args))
		if err == nil {
			err = c.Validate()
		}
		if flag, _, _ := strings.Cut(args, " "); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s: got %v", args, err)
		}
	}
}

func TestRocketMQListsTakeUpstreamsSpellingAndYAMLs(t *testing.T) {
	for _, file := range []string{
		"rocketmq-nameservers: b:1;a:1;a:1\nrocketmq-delay-levels: 1s 1d",
		"rocketmq-nameservers: ['a:1', 'b:1']\nrocketmq-delay-levels: [1s, 24h]",
	} {
		c, _, err := load(t, "", file)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(c.RocketMQ.NameServers, c.RocketMQ.Model.DelayLevels); got != "[a:1 b:1] [1s 24h0m0s]" {
			t.Errorf("%s: got %s", file, got)
		}
	}
}
