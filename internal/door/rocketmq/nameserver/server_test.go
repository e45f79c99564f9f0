package nameserver

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/door/rocketmq/remoting/remotingtest"
)

type oneBroker struct{}

func (oneBroker) Brokers(reached netip.Addr) []Broker {
	return []Broker{{Cluster: "c", Name: "b", Address: netip.AddrPortFrom(reached, 10911).String()}}
}

func (b oneBroker) Route(topic string, reached netip.Addr) []Queues {
	if topic != "orders" && topic != "template" {
		return nil
	}
	return []Queues{{Broker: b.Brokers(reached)[0], Count: 4, Template: topic == "template"}}
}

func start(t *testing.T) (*Server, string) {
	s := New(Options{Routes: oneBroker{}})
	return s, remotingtest.Serve(t, s, remotingtest.Listen(t))
}

func TestAnswers(t *testing.T) {
	_, address := start(t)
	c := remotingtest.Dial(t, address)
	const broker = `{"cluster":"c","brokerName":"b","brokerAddrs":{"0":"127.0.0.1:10911"}}`
	route := func(perm string) string {
		return `{"brokerDatas":[` + broker + `],"queueDatas":[{"brokerName":"b","readQueueNums":4,"writeQueueNums":4,"perm":` + perm + `,"topicSysFlag":0}],"filterServerTable":{}}`
	}
	for _, c.Serialization = range []remoting.Serialization{remoting.JSON, remoting.Binary} {
		for _, test := range []struct {
			request, code       remoting.Code
			topic, body, remark string
		}{
			{request: remoting.GetRouteInfoByTopic, topic: "orders", body: route("6")},
			{request: remoting.GetRouteInfoByTopic, topic: "template", body: route("7")},
			{request: remoting.GetRouteInfoByTopic, topic: "absent", code: remoting.TopicNotExist, remark: `"absent"`},
			{request: remoting.GetBrokerClusterInfo, body: `{"brokerAddrTable":{"b":` + broker + `},"clusterAddrTable":{"c":["b"]}}`},
			{request: 103, code: remoting.RequestCodeNotSupported, remark: "REGISTER_BROKER"},
		} {
			got := c.Call(test.request, remotingtest.Fields{"topic": test.topic}, "")
			if got.Code != test.code || got.Body != test.body || !strings.Contains(got.Remark, test.remark) || got.Serialization != c.Serialization {
				t.Errorf("%+v: got %+v", test, got)
			}
		}
	}
}

func TestMalformedFrameClosesAfterEarlierAnswers(t *testing.T) {
	_, address := start(t)
	c := remotingtest.Dial(t, address)
	c.Write(append(c.Request(remoting.GetBrokerClusterInfo, nil, ""), "GET / HTTP/1.1\r\n"...))
	c.Receive().Expect(t, remoting.Success)
	c.ExpectClosed()
}

func TestShutdownClosesIdleConnections(t *testing.T) {
	s, address := start(t)
	c := remotingtest.Dial(t, address)
	c.Call(remoting.GetBrokerClusterInfo, nil, "").Expect(t, remoting.Success)
	if err := s.Shutdown(context.Background()); err != nil {
		t.Fatal(err)
	}
	c.ExpectClosed()
}

func TestSilentAndDeafClientsAreDropped(t *testing.T) {
	request := remoting.StartFrame(nil, remoting.Header{Code: remoting.GetBrokerClusterInfo}, "")
	for _, sent := range [][]byte{nil, request.Finish(nil)} {
		synctest.Test(t, func(t *testing.T) {
			client, server := net.Pipe()
			defer client.Close()
			go func() { _, _ = client.Write(sent) }()
			began := time.Now()
			New(Options{Routes: oneBroker{}}).serveConn(server)
			if took := time.Since(began); took != remoting.IdleTimeout {
				t.Errorf("dropped after %v", took)
			}
		})
	}
}
