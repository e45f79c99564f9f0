package rocketmq

import (
	"net/netip"
	"strings"
	"testing"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/door/rocketmq/remoting/remotingtest"
)

func TestRoutes(t *testing.T) {
	h := start(t)
	h.topic("two", 2)
	long := strings.Repeat("x", remoting.MaxTopicBytes+1)
	h.topic(long, 1)
	for topic, want := range map[string]int{
		"two": 2, "TBW102": 8, "%RETRY%G": 1, "DefaultCluster": 1, "DefaultCluster_REPLY_TOPIC": 1,
		"absent": 0, "%RETRY%": 0, "": 0, long: 0,
	} {
		got := 0
		for _, queues := range h.server.Route(topic, netip.IPv6Loopback()) {
			got += queues.Count
			expectEqual(t, "template", queues.Template, topic == "TBW102")
		}
		expectEqual(t, "queues of "+topic, got, want)
	}
	expectEqual(t, "stored topics", len(h.broker.Topics()), 2)
}

func TestAdvertisedAddress(t *testing.T) {
	for _, test := range []struct{ advertise, reached, route, inIDs string }{
		{"", "10.0.0.5", "10.0.0.5:10911", "10.0.0.5:10911"},
		{"", "::1", "[::1]:10911", "[::1]:10911"},
		{"192.0.2.1", "10.0.0.5", "192.0.2.1:10911", "192.0.2.1:10911"},
		{"mq.example", "10.0.0.5", "mq.example:10911", "10.0.0.5:10911"},
	} {
		s := New(Options{Port: 10911, AdvertiseHost: test.advertise})
		reached := netip.MustParseAddr(test.reached)
		expectEqual(t, "route", s.Brokers(reached)[0].Address, test.route)
		expectEqual(t, "store host", s.storeHost(reached).String(), test.inIDs)
	}
}

func TestVIPChannelNamesTheMainPort(t *testing.T) {
	h := start(t)
	vip := client{remotingtest.Dial(t, remotingtest.Serve(t, h.server, remotingtest.Listen(t))), t}
	vip.send(nil, "a")
	expectEqual(t, "store host", messagesOf(vip.pull(nil))[0].StoreHost, h.address)
}

func TestInternalTopicsAreOutOfReach(t *testing.T) {
	h := start(t)
	h.declare(broker.TopicConfig{Origin: broker.Internal})
	c := h.dial()
	expectEqual(t, "routes", len(h.server.Route("T", netip.IPv6Loopback())), 0)
	c.pull(nil).Expect(t, remoting.TopicNotExist)
	c.Call(remoting.SendMessage, sendFields(nil), "a").Expect(t, remoting.NoPermission)
}
