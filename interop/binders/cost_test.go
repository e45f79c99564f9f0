//go:build interop

package binders

import (
	"flag"
	"os"
	"os/exec"
	"strings"
	"testing"
)

var (
	cost      = flag.Bool("cost", false, "compare package stream with each broker's own client")
	costFlags = flag.String("cost-flags", "", "flags for bench/stream")
)

// TestCost is no test. It lends the servers to bench/stream, one at a time.
func TestCost(t *testing.T) {
	if !*cost {
		t.Skip("make cost runs it")
	}
	for _, c := range []struct {
		name  string
		start func(*testing.T) broker
	}{
		{"Redis", redisBroker},
		{"JetStream", func(t *testing.T) broker { return startJetStream(t, "") }},
		{"MQTT", func(t *testing.T) broker {
			return startMosquitto(t, "allow_anonymous true\nmax_inflight_messages 256").broker
		}},
		{"RabbitMQ", func(t *testing.T) broker { return startRabbitMQ(t).broker }},
		{"Kafka", func(t *testing.T) broker { return startKafka(t).broker }},
		{"RocketMQ", rocketMQBroker},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := c.start(t)
			args := append(strings.Fields(*costFlags), b.Type)
			for key, value := range b.Metadata {
				args = append(args, key+"="+value)
			}
			cmd := exec.CommandContext(t.Context(), tool(t, "bench-stream"), args...)
			cmd.Stdout, cmd.Stderr = os.Stdout, t.Output()
			must(t, cmd.Run())
		})
	}
}
