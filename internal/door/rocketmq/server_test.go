package rocketmq

import (
	"net/netip"
	"testing"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/door/rocketmq/remoting/remotingtest"
)

func TestStoreHost(t *testing.T) {
	for _, test := range []struct{ advertise, reached, want string }{
		{"", "10.0.0.5", "10.0.0.5:10911"},
		{"", "::1", "[::1]:10911"},
		{"192.0.2.1", "10.0.0.5", "192.0.2.1:10911"},
		{"mq.example", "10.0.0.5", "10.0.0.5:10911"},
	} {
		s := Server{port: 10911, advertiseHost: test.advertise}
		expectEqual(t, "store host", s.storeHost(netip.MustParseAddr(test.reached)).String(), test.want)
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
	c.pull(nil).Expect(t, remoting.TopicNotExist)
	expectEqual(t, "a send is refused", c.Call(remoting.SendMessage, sendFields(nil), "a").Code != remoting.Success, true)
}
