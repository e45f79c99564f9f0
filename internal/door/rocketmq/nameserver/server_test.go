package nameserver

import (
	"context"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/door/rocketmq/remoting/remotingtest"
)

func start(t *testing.T) (*Server, string) {
	s := New(Options{Local: newLocal(t)})
	return s, remotingtest.Serve(t, s, remotingtest.Listen(t))
}

func TestAnswers(t *testing.T) {
	_, address := start(t)
	c := remotingtest.Dial(t, address)
	const broker = `{"cluster":"c","brokerName":"b","brokerAddrs":{"0":"127.0.0.1:10911"}}`
	route := func(queues, perm string) string {
		return `{"brokerDatas":[` + broker + `],"queueDatas":[{"brokerName":"b","readQueueNums":` + queues + `,"writeQueueNums":` + queues + `,"perm":` + perm + `,"topicSysFlag":0}],"filterServerTable":{}}`
	}
	for _, c.Serialization = range []remoting.Serialization{remoting.JSON, remoting.Binary} {
		for _, test := range []struct {
			request, code       remoting.Code
			topic, body, remark string
		}{
			{request: remoting.GetRouteInfoByTopic, topic: "orders", body: route("4", "6")},
			{request: remoting.GetRouteInfoByTopic, topic: "TBW102", body: route("8", "7")},
			{request: remoting.GetRouteInfoByTopic, topic: "absent", code: remoting.TopicNotExist, remark: `"absent"`},
			{request: remoting.GetBrokerClusterInfo, body: `{"brokerAddrTable":{"b":` + broker + `},"clusterAddrTable":{"c":["b"]}}`},
			{request: 9999, code: remoting.RequestCodeNotSupported, remark: "9999"},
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
			New(Options{}).serveConn(server)
			if took := time.Since(began); took != remoting.IdleTimeout {
				t.Errorf("dropped after %v", took)
			}
		})
	}
}
