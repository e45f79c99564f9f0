package nats_test

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"

	"example.com/tribus/internal/cluster/peer"
	"example.com/tribus/internal/door/nats"
	"example.com/tribus/internal/door/nats/mesh"
	"example.com/tribus/internal/door/nats/wire"
	"example.com/tribus/internal/router"
)

// node is a server in a cluster that has no broker, and so no majority of any kind.
type node struct {
	*fixture
	mesh             *mesh.Mesh
	webSocketAddress string
}

type openGate struct{}

func (openGate) Pass() []byte                       { return nil }
func (openGate) Admit(string, string, []byte) error { return nil }

func listen(t testing.TB) net.Listener {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	return ln
}

// planCluster returns a function that starts the node "a", "b" or "c".
func planCluster(t testing.TB, options nats.Options) func(name string) *node {
	listeners, addresses := map[string]net.Listener{}, map[string]string{}
	for _, name := range []string{"a", "b", "c"} {
		listeners[name] = listen(t)
		addresses[name] = listeners[name].Addr().String()
		t.Cleanup(func() { listeners[name].Close() })
	}
	return func(name string) *node {
		network := peer.New(peer.Options{Name: name})
		network.SetGate(openGate{})
		network.SetAddresses(addresses)
		t.Cleanup(network.Close)

		o, clients, webSocket := options.WithIdentity(), listen(t), listen(t)
		o.Router = router.New()
		o.Mesh = mesh.New(mesh.Options{
			Network: network, Router: o.Router,
			Self: o.Profile(clients.Addr().(*net.TCPAddr).AddrPort(), webSocket.Addr().(*net.TCPAddr).AddrPort()),
		})
		t.Cleanup(o.Mesh.Close)
		go func() { _ = network.Serve(listeners[name]) }()

		n := &node{serve(t, o, clients), o.Mesh, webSocket.Addr().String()}
		n.address = clients.Addr().String()
		n.dial = func() (net.Conn, error) { return net.Dial("tcp", n.address) }
		go func() { _ = n.ServeWebSocket(webSocket) }()
		return n
	}
}

func startCluster(t testing.TB, options nats.Options) (a, b, c *node) {
	start := planCluster(t, options)
	a, b, c = start("a"), start("b"), start("c")
	eventually(t, "all are linked", func() bool { return len(a.mesh.Peers())+len(b.mesh.Peers())+len(c.mesh.Peers()) == 6 })
	return a, b, c
}

func eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for tick := time.Tick(time.Millisecond); !happened(); <-tick {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// spread waits until node "a" knows all that nc has done on n.
func (n *node) spread(nc *natsgo.Conn) {
	n.t.Helper()
	check(n.t, nc.Flush())
	check(n.t, n.router.Sync(n.t.Context(), "a"))
}

func TestRequestsCrossNodes(t *testing.T) {
	a, b, _ := startCluster(t, nats.Options{})
	responder := b.client()
	sub, err := responder.QueueSubscribe("echo", "q", func(m *natsgo.Msg) { _ = m.RespondMsg(&natsgo.Msg{Header: m.Header, Data: m.Data}) })
	check(t, err)
	b.spread(responder)

	// In the old style, each request comes right behind the subscription to its inbox.
	requester := a.client(natsgo.UseOldRequestStyle())
	for i := range 200 {
		n := strconv.Itoa(i)
		answer, err := requester.RequestMsg(&natsgo.Msg{Subject: "echo", Header: natsgo.Header{"N": {n}}, Data: []byte(n)}, patience)
		check(t, err)
		if answer.Header.Get("N") != n || string(answer.Data) != n {
			t.Fatalf("request %d was answered with %v and %q", i, answer.Header, answer.Data)
		}
	}
	check(t, sub.Unsubscribe())
	b.spread(responder)
	if _, err := requester.Request("echo", nil, patience); !errors.Is(err, natsgo.ErrNoResponders) {
		t.Errorf("got %v, want no responders", err)
	}
}

func TestPublishersKeepTheirOrderAcrossNodes(t *testing.T) {
	a, b, c := startCluster(t, nats.Options{})
	subscriber := b.client()
	sub, err := subscriber.SubscribeSync("from.*")
	check(t, errors.Join(err, sub.SetPendingLimits(-1, -1)))
	b.spread(subscriber)
	check(t, b.router.Sync(t.Context(), "c"))

	const each = 5000
	for i, n := range []*node{a, b, c} {
		publisher := n.client()
		go func() {
			for k := range each {
				padding := []int{0, 100, 40 << 10}[k%100/49]
				_ = publisher.Publish("from."+strconv.Itoa(i), []byte(strconv.Itoa(k)+strings.Repeat(" ", padding)))
			}
		}()
	}
	next := map[string]int{}
	for range 3 * each {
		m, err := sub.NextMsg(patience)
		check(t, err)
		if got := strings.TrimSpace(string(m.Data)); got != strconv.Itoa(next[m.Subject]) {
			t.Fatalf("%s sent %s in place of %d", m.Subject, got, next[m.Subject])
		}
		next[m.Subject]++
	}
}

func TestClientsLearnOfNodesThatComeAndGo(t *testing.T) {
	start := planCluster(t, nats.Options{ClusterName: "east"})
	b := start("b")
	discovered := make(chan struct{}, 10)
	tcp := b.client(natsgo.DiscoveredServersHandler(func(*natsgo.Conn) { discovered <- struct{}{} }))
	webSocket := (&fixture{t: t, address: "ws://" + b.webSocketAddress}).client()
	if name := tcp.ConnectedClusterName(); name != "east" {
		t.Errorf("the cluster is called %q", name)
	}

	a := start("a")
	receive(t, discovered)
	knows := func(nc *natsgo.Conn, want ...string) {
		t.Helper()
		eventually(t, "the client knows of "+strings.Join(want, ""), func() bool { return slices.Equal(nc.DiscoveredServers(), want) })
	}
	knows(tcp, "nats://"+a.address)
	knows(webSocket, "ws://"+a.webSocketAddress)
	a.mesh.Close()
	knows(tcp)
	knows(webSocket)
}

func (c *rawClient) nextInfo() (info wire.Info) {
	c.t.Helper()
	check(c.t, json.Unmarshal([]byte(strings.TrimPrefix(c.line(), "INFO ")), &info))
	return info
}

func TestLameDuckLeavesEveryListAndSaysSoOnce(t *testing.T) {
	a, b, c := startCluster(t, nats.Options{LameDuckGrace: time.Hour, LameDuckDuration: 2 * time.Hour})
	leaving, staying := a.raw(), b.raw()
	for _, client := range []*rawClient{leaving, staying} {
		client.sync("CONNECT {\"verbose\":false,\"protocol\":1}\r\n")
		client.nextInfo()
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() { _ = a.LameDuck(ctx) }()

	info, others := leaving.nextInfo(), []string{b.address, c.address}
	if !info.LameDuck {
		info = leaving.nextInfo() // the addresses came first
	}
	if heard := staying.nextInfo(); !info.LameDuck || heard.LameDuck || !slices.Equal(info.ConnectURLs, others) || !slices.Equal(heard.ConnectURLs, others) {
		t.Errorf("its client was told %+v, and another's %+v", info, heard)
	}
	c.mesh.Close()
	if info = leaving.nextInfo(); info.LameDuck || !slices.Equal(info.ConnectURLs, others[:1]) {
		t.Errorf("its client was then told %+v", info)
	}
}

func TestAdvertisedAddresses(t *testing.T) {
	for want, options := range map[string]nats.Options{
		`"cluster":"tribus","connect_urls":["nats.example:4000"]}`: {AdvertiseHost: "nats.example", AdvertisePort: 4000},
		`"cluster":"tribus"}`: {NoAdvertise: true},
	} {
		a, _, _ := startCluster(t, options)
		if info := a.raw().info; !strings.Contains(info, want) {
			t.Errorf("got %s, want %s", info, want)
		}
	}
}

func TestTraceNamesTheNodesThatAMessageGoesTo(t *testing.T) {
	a, b, _ := startCluster(t, nats.Options{})
	far, near := b.client(), a.client()
	sub, err := far.SubscribeSync("x")
	check(t, err)
	b.spread(far)
	reports, err := near.SubscribeSync("report")
	check(t, err)
	check(t, near.PublishMsg(&natsgo.Msg{Subject: "x", Header: natsgo.Header{"Nats-Trace-Dest": {"report"}, "Nats-Trace-Only": {"true"}}}))
	check(t, near.Publish("x", []byte("real")))

	report, err := reports.NextMsg(patience)
	check(t, err)
	first, err := sub.NextMsg(patience)
	check(t, err)
	if !strings.Contains(string(report.Data), `"kind":1,"name":"b"`) || string(first.Data) != "real" {
		t.Errorf("the report is %s, and the subscriber got %q", report.Data, first.Data)
	}
}
