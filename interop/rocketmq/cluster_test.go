//go:build interop

package rocketmq

import (
	"strings"
	"testing"

	"example.com/tribus/internal/binarytest"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/door/rocketmq/remoting/remotingtest"
)

// Each Java client sends, consumes in order and runs transactions while the master is killed.
func TestFailover(t *testing.T) {
	if *upstream {
		t.Skip("the server is not this test's to kill")
	}
	for name, module := range map[string]string{"4.9": "java/v4", "5.3": "java/v5"} {
		t.Run(name, func(t *testing.T) { failOver(t, module) })
	}
}

func failOver(t *testing.T, module string) {
	cluster := binarytest.StartCluster(t, 3, impatient...)
	for _, address := range cluster.Addresses("nameserver") {
		names := remotingtest.Dial(t, address)
		eventually(t, "each NameServer knows every node", func() bool {
			return strings.Contains(names.Call(remoting.GetBrokerClusterInfo, nil, "").Body, `"0":"`+cluster.Nodes[0].Addresses["rocketmq"]+`","1":"`+
				cluster.Nodes[1].Addresses["rocketmq"]+`","2":"`)
		})
	}

	s := server{nameServer: strings.Join(cluster.Addresses("nameserver"), ";")}
	cmd := s.java(bounded(t), t, module, "-Drocketmq.client.rebalance.lockInterval=2000", "-Drocketmq.client.rebalance.waitInterval=2000", "tribus.interop.Failover")
	input, err := cmd.StdinPipe()
	must(t, err)
	application := binarytest.Spawn(t, cmd)
	awaitOutput := func(text string) {
		eventually(t, "the application prints "+text, func() bool {
			application.ExpectRunning()
			return strings.Contains(application.Stdout.String(), text)
		})
	}
	awaitOutput("running")
	cluster.Nodes[0].Kill()
	must(t, input.Close())
	awaitOutput("passed")
	for line := range strings.Lines(application.Stdout.String()) {
		if strings.Contains(line, "longest pause") {
			t.Log(strings.TrimSpace(line))
		}
	}
}
