//go:build unix

package e2e

import (
	"strings"
	"syscall"
	"testing"

	"example.com/tribus/internal/binarytest"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/door/rocketmq/remoting/remotingtest"
)

func TestBrokerRegistersWithANameServerThatRunsAlone(t *testing.T) {
	t.Parallel()
	alone := binarytest.Serve(t, binarytest.Command(t, "nameserver", "--nameserver-port", "0"))
	names := &server{alone, t, alone.Addresses}
	s := serve(t, "--data", t.TempDir(), "--rocketmq-nameservers", names.addresses["nameserver"])
	client := remotingtest.Dial(t, names.addresses["nameserver"])
	routesToBroker := func(topic string) bool {
		return strings.Contains(client.Call(remoting.GetRouteInfoByTopic, remotingtest.Fields{"topic": topic}, "").Body, s.addresses["rocketmq"])
	}
	binarytest.Eventually(t, "the broker has registered", func() bool { return routesToBroker("TBW102") })
	s.cli("", "pub", "orders", "hello")
	binarytest.Eventually(t, "the new topic has a route", func() bool { return routesToBroker("orders") })

	s.signal(syscall.SIGTERM)
	s.expectCleanExit()
	binarytest.Eventually(t, "the route is gone", func() bool { return !routesToBroker("orders") })
	names.signal(syscall.SIGTERM)
	names.expectCleanExit()
}

func TestNameServerStaysOnLoopbackUnlessAllowed(t *testing.T) {
	t.Parallel()
	run(t, "", "nameserver", "--host", "0.0.0.0", "--nameserver-port", "0").ExpectFailure(t, 1, "--insecure")
}
