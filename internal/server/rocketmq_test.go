package server

import (
	"fmt"
	"strings"
	"testing"

	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/door/rocketmq/remoting/remotingtest"
	"example.com/tribus/internal/store/disk/simdisk"
)

func TestRoutesNameTheAdvertisedHost(t *testing.T) {
	c := freePortsConfig(t)
	c.RocketMQ.AdvertiseHost = "mq.example"
	s := start(t, c, simdisk.New())
	answer := remotingtest.Dial(t, s.endpoints.address(EndpointNameServer).String()).Call(remoting.GetBrokerClusterInfo, nil, "")
	if want := fmt.Sprintf(`"mq.example:%d"`, s.endpoints.address(EndpointRocketMQ).Port()); !strings.Contains(answer.Body, want) {
		t.Errorf("no %s in %s", want, answer.Body)
	}
}
