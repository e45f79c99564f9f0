package rocketmq

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/door/rocketmq/admin"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/nameserver"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/door/rocketmq/remoting/remotingtest"
)

// A node is the door on one node of a cluster.
type node struct {
	*harness
	core     *brokertest.Node
	withdraw func()
}

// startCluster returns three nodes once each routes clients to all.
func startCluster(t *testing.T) (nodes []*node) {
	cores := brokertest.Cluster(t, 3)
	brokertest.AwaitSpread(t, cores...)
	for _, core := range cores {
		nodes = append(nodes, openDoor(t, core))
	}
	for _, n := range nodes {
		n.awaitRoute(nodes...)
	}
	return nodes
}

// lateAdmin stands in for an Administrator until there is a model to make it from.
type lateAdmin struct{ Administrator }

func openDoor(t *testing.T, core *brokertest.Node) *node {
	const soon = 50 * time.Millisecond
	tools := new(lateAdmin)
	h := startWith(t, model.Options{Broker: core.Broker, DelayLevels: []time.Duration{soon}, FirstCheck: soon, CheckInterval: 4 * soon, MaxChecks: 255}, Options{Admin: tools})
	tools.Administrator = admin.New(admin.Options{Model: h.model})
	return &node{h, core, h.model.Advertise("", h.server.port)}
}

func (n *node) stop() {
	n.core.Stop()
	n.withdraw()
	n.shutDown()
	n.model.Close()
}

func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	deadline := time.Now().Add(remotingtest.Patience)
	for tick := time.Tick(10 * time.Millisecond); !happened(); <-tick {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// route returns each broker name of a topic's route with its permission and address, in order.
func (n *node) route(topic string) string {
	n.t.Helper()
	c := remotingtest.Dial(n.t, n.nameServer)
	defer c.Conn.Close()
	var route struct {
		BrokerDatas []struct{ BrokerAddrs map[string]string }
		QueueDatas  []struct {
			BrokerName string
			Perm       model.Perm
		}
	}
	must(n.t, json.Unmarshal([]byte(c.Call(remoting.GetRouteInfoByTopic, fields{"topic": topic}, "").Expect(n.t, remoting.Success).Body), &route))
	var names []string
	for i, q := range route.QueueDatas {
		names = append(names, fmt.Sprint(q.BrokerName, " ", q.Perm, " ", route.BrokerDatas[i].BrokerAddrs))
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}

func routeTo(nodes ...*node) string {
	return fmt.Sprintf("broker-a 6 map[0:%s], broker-a-write1 2 map[0:%s], broker-a-write2 2 map[0:%s]", nodes[0].address, nodes[1].address, nodes[2].address)
}

// awaitRoute waits until the three names stand for these nodes, and this one has heard from them.
func (n *node) awaitRoute(nodes ...*node) {
	n.t.Helper()
	eventually(n.t, "the route is "+routeTo(nodes...), func() bool { return n.model.HasMajority() && n.route(model.TraceTopic) == routeTo(nodes...) })
}

// awaitRequest passes over the server's other requests.
func (c client) awaitRequest(code remoting.Code) remotingtest.Frame {
	c.t.Helper()
	for requests := c.TakeRequests(); ; requests = []remotingtest.Frame{c.AwaitRequest()} {
		if i := slices.IndexFunc(requests, func(f remotingtest.Frame) bool { return f.Code == code }); i >= 0 {
			return requests[i]
		}
	}
}

// outsider is a NameServer that is no node.
type outsider struct{ client }

func registerOutside(t *testing.T, nodes []*node) outsider {
	address := remotingtest.Serve(t, nameserver.New(nameserver.Options{}), remotingtest.Listen(t))
	for _, n := range nodes {
		registrar := nameserver.StartRegistrar(nameserver.RegistrarOptions{Local: &nameserver.Local{Model: n.model, Port: n.server.port}, NameServers: []string{address}})
		t.Cleanup(func() { must(t, registrar.Shutdown(t.Context())) })
	}
	return outsider{client{remotingtest.Dial(t, address), t}}
}

func (o outsider) awaitMaster(n *node) {
	o.t.Helper()
	eventually(o.t, "the master is registered", func() bool {
		return strings.Contains(o.Call(remoting.GetRouteInfoByTopic, fields{"topic": "T"}, "").Body, `"brokerAddrs":{"0":"`+n.address+`"}`)
	})
}
