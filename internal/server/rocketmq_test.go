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

func TestWhatAdminToolsSetSurvivesPowerLoss(t *testing.T) {
	c, d := freePortsConfig(t), simdisk.New()
	c.RocketMQ.Model.BrokerName = "mine"
	s := start(t, c, d)
	dial := func(endpoint string) *remotingtest.Client {
		return remotingtest.Dial(t, s.endpoints.address(endpoint).String())
	}
	f := remotingtest.Fields{"topic": "T", "readQueueNums": 3, "writeQueueNums": 2, "perm": 4, "namespace": "n", "key": "k", "value": "v"}
	dial(EndpointRocketMQ).Call(remoting.UpdateTopic, f, "").Expect(t, remoting.Success)
	dial(EndpointNameServer).Call(remoting.PutKVConfig, f, "").Expect(t, remoting.Success)

	s = start(t, c, d.PowerLoss(1))
	route := dial(EndpointNameServer).Call(remoting.GetRouteInfoByTopic, f, "").Body
	if want := `"brokerName":"mine","readQueueNums":3,"writeQueueNums":2,"perm":4`; !strings.Contains(route, want) {
		t.Errorf("no %s in %s", want, route)
	}
	dial(EndpointNameServer).Call(remoting.GetKVConfig, f, "").Expect(t, remoting.Success)
}
