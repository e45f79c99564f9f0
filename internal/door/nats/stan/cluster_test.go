package stan_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
	stango "github.com/nats-io/stan.go"
	"github.com/nats-io/stan.go/pb"

	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/door/nats/mesh"
	"example.com/tribus/internal/door/nats/stan"
	"example.com/tribus/internal/router"
)

// node is a fixture that is one of a cluster's.
type node struct {
	*fixture
	member *brokertest.Node
	mesh   *mesh.Mesh
}

// startCluster returns three nodes, of which the first leads.
func startCluster(t *testing.T, options stan.Options) (leader, second, third *node) {
	t.Parallel()
	var nodes []*node
	members := brokertest.Cluster(t, 3)
	brokertest.AwaitSpread(t, members...)
	for _, member := range members {
		f := &fixture{t: t, address: "127.0.0.1:0", options: options, broker: member.Broker, router: router.New()}
		links := mesh.New(mesh.Options{Network: member.Network, Router: f.router})
		t.Cleanup(links.Close)
		f.serve(links)
		nodes = append(nodes, &node{f, member, links})
	}
	eventually(t, "all are linked", func() bool {
		return !slices.ContainsFunc(nodes, func(n *node) bool { return len(n.mesh.Peers()) < 2 })
	})
	nodes[0].takeLead(nodes...)
	return nodes[0], nodes[1], nodes[2]
}

func (n *node) name() string { return n.member.Name }

// takeLead returns once all the nodes know that n leads.
func (n *node) takeLead(all ...*node) {
	eventually(n.t, n.name()+" leads", func() bool {
		for _, other := range all {
			if other != n && other.broker.Leads() {
				_ = other.broker.StepDown(n.t.Context(), n.name()) // It is tried again.
			}
		}
		return !slices.ContainsFunc(all, func(other *node) bool { return other.broker.Leader() != n.name() })
	})
}

// drain keeps another node from leading.
func (n *node) drain(other *node) {
	eventually(n.t, other.name()+" is drained", func() bool { return n.broker.Cluster().Drain(n.t.Context(), other.name(), true) == nil })
}

func (n *node) die() {
	n.member.Stop()
	n.stop()
	n.mesh.Close()
}

// roaming connects to the first of the nodes that is up, now and later.
func roaming(t *testing.T, id string, nodes ...*node) stango.Conn {
	var addresses []string
	for _, n := range nodes {
		addresses = append(addresses, n.address)
	}
	nc, err := natsgo.Connect(strings.Join(addresses, ","), natsgo.DontRandomize(), natsgo.ReconnectWait(time.Millisecond), natsgo.Timeout(patience))
	check(t, err)
	t.Cleanup(nc.Close)
	c, err := stango.Connect(cluster, id, stango.NatsConn(nc), stango.ConnectWait(patience))
	check(t, err)
	return c
}

func TestAnyNodeServesAnyClient(t *testing.T) {
	leader, second, third := startCluster(t, stan.Options{DuplicateTimeout: patience})
	publisher, c, durable := second.connect("publisher"), third.connect("me"), stango.DurableName("d")
	_, err := leader.tryConnect("me")
	expectError(t, err, "stan: clientID already registered")

	r := third.subscribe(c, "foo", "", durable, stango.MaxInflight(2))
	second.publish(publisher, "foo", 1, 3)
	r.ack(r.expect("1", "2")[0])
	r.ack(r.expect("3")...)
	check(t, c.Close())

	// The close came after the acks, and the durable goes with its client to another node.
	r = second.subscribe(second.connect("me"), "foo", "", durable)
	leader.publish(leader.connect("another"), "foo", 4, 4)
	r.expect("2+1", "4")
	check(t, r.Unsubscribe())
}

func TestFollowerRefusesAPublishOfNoClient(t *testing.T) {
	_, second, third := startCluster(t, stan.Options{})
	c := second.connectRaw(&pb.ConnectRequest{ClientID: "me", HeartbeatInbox: "hb", ConnID: []byte("first")})
	nc := third.core()
	publish := func(id, connID string) string {
		body, err := (&pb.PubMsg{ClientID: id, ConnID: []byte(connID), Guid: "g", Subject: "foo"}).Marshal()
		check(t, err)
		answer, err := nc.Request(c.PubPrefix+".foo", body, patience)
		check(t, err)
		var ack pb.PubAck
		check(t, ack.Unmarshal(answer.Data))
		return ack.Error
	}
	const refused = "stan: invalid publish request"
	if own, other, wild := publish("me", "first"), publish("you", "second"), publish("*", ""); own != "" || other != refused || wild != refused {
		t.Errorf("the client got %q, and strangers %q and %q", own, other, wild)
	}

	// Nobody listens to its heartbeats, so it is replaced.
	second.connectRaw(&pb.ConnectRequest{ClientID: "me", HeartbeatInbox: "hb", ConnID: []byte("second")})
	if successor, replaced := publish("me", "second"), publish("me", "first"); successor != "" || replaced != refused {
		t.Errorf("the successor got %q, and the replaced client %q", successor, replaced)
	}
}

func TestQueueGroupSpansNodes(t *testing.T) {
	leader, second, third := startCluster(t, stan.Options{})
	var readers []*reader
	for _, n := range []*node{leader, second, third} {
		readers = append(readers, n.subscribe(n.connect(n.name()), "foo", "q", stango.MaxInflight(1)))
	}
	second.publish(second.connect("publisher"), "foo", 1, 20)
	var held []*stango.Msg
	for _, r := range readers {
		held = append(held, receive(t, r.messages))
	}
	// Only the member that acks has room.
	for seq := 4; seq <= 20; seq++ {
		readers[2].ack(held[2])
		held[2] = readers[2].expect(strconv.Itoa(seq))[0]
	}
	readers[2].ack(held[2])
	check(t, readers[1].Close())
	readers[2].expect(strconv.FormatUint(held[1].Sequence, 10) + "+1")
}

// subscribeEveryWay leaves message 1 acked and 2 in flight on each kind of subscription. f does
// not lead, so what it knows of that is committed.
func subscribeEveryWay(f *fixture, c stango.Conn) (readers []*reader, unacked []*stango.Msg) {
	durable := stango.DurableName("d")
	readers = []*reader{f.subscribe(c, "foo", ""), f.subscribe(c, "foo", "", durable), f.subscribe(c, "foo", "q"), f.subscribe(c, "foo", "q", durable)}
	f.publish(c, "foo", 1, 2)
	for _, r := range readers {
		messages := r.expect("1", "2")
		r.ack(messages[0])
		unacked = append(unacked, messages[1])
	}
	check(f.t, f.broker.Refresh(nil))
	for _, group := range f.broker.Topic("_STAN_foo").Groups("stan") {
		eventually(f.t, "the ack and the delivery are stored", func() bool {
			state, err := group.State()
			return err == nil && state.InFlight == 1 && state.OldestInFlight == 2
		})
	}
	return readers, unacked
}

func carryOn(f *fixture, c stango.Conn, readers []*reader, unacked []*stango.Msg) {
	f.publish(c, "foo", 3, 3)
	for i, r := range readers {
		r.expect("3")
		r.ack(unacked[i])
		check(f.t, r.Close())
	}
	f.subscribe(c, "foo", "", stango.DurableName("d")).expect("3+1")
	f.subscribe(c, "foo", "q", stango.DurableName("d")).expect("3+1")
}

func TestSubscriptionsOutliveAHandOverAndBack(t *testing.T) {
	leader, second, third := startCluster(t, stan.Options{DuplicateTimeout: patience})
	c := leader.connect("me")
	readers, unacked := subscribeEveryWay(third.fixture, c)
	second.takeLead(leader, second, third)
	late := third.subscribe(third.connect("late"), "foo", "")
	_, err := third.tryConnect("me")
	expectError(t, err, "stan: clientID already registered")

	leader.takeLead(leader, second, third)
	carryOn(leader.fixture, c, readers, unacked)
	late.expect("3")
}

func TestClientOutlivesTheLeaderThatItWasOn(t *testing.T) {
	leader, second, third := startCluster(t, stan.Options{})
	c := roaming(t, "me", leader, second)
	readers, unacked := subscribeEveryWay(second.fixture, c)
	leader.die()
	second.drain(third)
	eventually(t, "the client has moved", func() bool {
		return c.NatsConn().ConnectedAddr() == second.address && second.broker.Leads()
	})
	carryOn(second.fixture, c, readers, unacked)
}

func TestPublishesAndAcksRideOutHandOvers(t *testing.T) {
	leader, second, third := startCluster(t, stan.Options{})
	c := third.connect("me")
	r := third.subscribe(c, "foo", "", stango.MaxInflight(50))
	const total = 2000
	acks := make(chan error, total)
	go func() {
		for n := 1; n <= total; n++ {
			if _, err := c.PublishAsync("foo", []byte(strconv.Itoa(n)), func(_ string, err error) { acks <- err }); err != nil {
				acks <- err
			}
		}
	}()
	// With an ack wait of an hour, acks that were lost would fill the window for good.
	turns := []*node{second, third, leader}
	for seen := map[uint64]bool{}; len(seen) < total; {
		m := receive(t, r.messages)
		if string(m.Data) != strconv.FormatUint(m.Sequence, 10) {
			t.Fatalf("message %d has the body %q", m.Sequence, m.Data)
		}
		if r.ack(m); !seen[m.Sequence] && m.Sequence%300 == 0 {
			turns[m.Sequence/300%3].takeLead(turns...)
		}
		seen[m.Sequence] = true
	}
	for range total {
		check(t, receive(t, acks))
	}
}

func TestWithoutAMajorityRequestsFail(t *testing.T) {
	leader, second, third := startCluster(t, stan.Options{})
	c := leader.connect("me")
	leader.publish(c, "foo", 1, 1)
	third.member.Stop()
	second.member.Stop()
	published := make(chan error, 1)
	_, err := c.PublishAsync("foo", []byte("2"), func(_ string, err error) { published <- err })
	check(t, err)
	eventually(t, "the leader knows", func() bool { return !leader.broker.Leads() })

	_, err = leader.tryConnect("new")
	expectError(t, err, "stan: the cluster has no leader within reach; try again")
	if err := receive(t, published); err == nil || errors.Is(err, stango.ErrTimeout) {
		t.Errorf("the publish got %v", err)
	}
}

// isolate cuts n off from the others, until heal is called or the members change.
func (n *node) isolate(others ...*node) (heal func()) {
	all, addresses := append(others, n), map[string]string{n.name(): others[0].member.Network.Address(n.name())}
	for _, other := range others {
		addresses[other.name()] = n.member.Network.Address(other.name())
	}
	rest := maps.Clone(addresses)
	delete(rest, n.name())
	n.member.Network.SetAddresses(nil)
	for _, other := range others {
		other.member.Network.SetAddresses(rest)
	}
	for _, other := range others {
		n.member.Network.Disconnect(other.name())
	}
	return func() {
		for _, each := range all {
			each.member.Network.SetAddresses(addresses)
		}
	}
}

// The old leader hears no heartbeats, and what it writes would be carried to the next one.
func TestDeposedLeaderDropsNobody(t *testing.T) {
	// It is drained so that it does not lead again, with heartbeats as hasty as these.
	for name, depose := range map[string]func(leader, second, third *node){
		"cut off": func(leader, second, third *node) {
			heal := leader.isolate(third, second) // It has lost its majority by the time it loses the client.
			eventually(leader.t, "another leads", func() bool { return second.broker.Leads() || third.broker.Leads() })
			second.drain(leader)
			heal()
			brokertest.AwaitReady(leader.t, leader.member, second.member)
		},
		"handed over": func(leader, second, third *node) {
			second.drain(leader)
			eventually(leader.t, "another leads", func() bool { return !leader.broker.Leads() && (second.broker.Leads() || third.broker.Leads()) })
			leader.mesh.Close()
		},
	} {
		t.Run(name, func(t *testing.T) {
			leader, second, third := startCluster(t, stan.Options{HeartbeatInterval: 20 * time.Millisecond, HeartbeatTimeout: 2 * time.Second, MaxMissedHeartbeats: 8})
			c := second.connect("me")
			r := second.subscribe(c, "foo", "")
			depose(leader, second, third)

			// It has had time to do its worst once the client has answered this many.
			answers, err := c.NatsConn().SubscribeSync("_STAN.heartbeat.>")
			check(t, err)
			for range 20 {
				_, err := answers.NextMsg(patience)
				check(t, err)
			}
			second.publish(c, "foo", 1, 1)
			r.expect("1")
		})
	}
}

func TestRequestsRideOutHandOvers(t *testing.T) {
	leader, second, third := startCluster(t, stan.Options{DuplicateTimeout: patience})
	nodes, durable := []*node{leader, second, third}, stango.DurableName("d")
	var rounds atomic.Int64
	var working sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	for _, n := range nodes {
		nc := n.core()
		working.Go(func() {
			defer stop()
			for ; ctx.Err() == nil; rounds.Add(1) {
				c, err := stango.Connect(cluster, n.name(), stango.NatsConn(nc), stango.ConnectWait(patience))
				for range 2 {
					var sub stango.Subscription
					if err == nil {
						sub, err = c.Subscribe("foo", func(*stango.Msg) {}, durable)
					}
					if err == nil {
						err = sub.Unsubscribe()
					}
				}
				if err == nil {
					err = c.Close()
				}
				if err != nil {
					t.Errorf("on node %s: %v", n.name(), err)
					return
				}
			}
		})
	}
	for turn := range 12 {
		before := rounds.Load()
		eventually(t, "clients get on", func() bool { return rounds.Load() > before || ctx.Err() != nil })
		nodes[(turn+1)%3].takeLead(nodes...)
	}
	stop()
	working.Wait()
	check(t, leader.broker.Refresh(nil))
	groups, records := leader.broker.Topic("_STAN_foo").State().Groups, leader.broker.Topic("_STAN.registry").State().Messages
	if groups != 0 || records != 1 {
		t.Errorf("%d groups and %d records are left, want only the fence", groups, records)
	}
}
