package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/stan.go"

	"example.com/tribus/internal/binarytest"
)

// natsNode is a node whose links to all the running nodes are up.
func natsNode(t *testing.T, c *binarytest.Cluster, i int) *server {
	s := &server{c.Nodes[i].Server, t, c.Nodes[i].Addresses}
	binarytest.Eventually(t, c.Nodes[i].Name+" has its routes", func() bool { return len(s.routes()) == len(c.Running())-1 })
	return s
}

type natsRoute struct {
	Name     string   `json:"remote_name"`
	Subjects []string `json:"subscriptions_list"`
}

func (s *server) routes() []natsRoute {
	var routez struct{ Routes []natsRoute }
	_, answer := s.call("admin", "GET", "/routez?subs=true", "")
	must(s.t, json.Unmarshal([]byte(answer), &routez))
	return routez.Routes
}

// awaitInterest waits until s knows that a node has a subscription.
func (s *server) awaitInterest(node, subject string) {
	binarytest.Eventually(s.t, node+"'s interest in "+subject+" is known", func() bool {
		return slices.ContainsFunc(s.routes(), func(r natsRoute) bool { return r.Name == node && slices.Contains(r.Subjects, subject) })
	})
}

func TestClusterCarriesCoreNATSEvenWithoutAMajority(t *testing.T) {
	t.Parallel()
	c := binarytest.StartCluster(t, 5)
	first, second, last := natsNode(t, c, 0), natsNode(t, c, 1), natsNode(t, c, 4)

	// It is given one address, and that node will die.
	responder, err := nats.Connect(last.addresses["nats"], nats.ReconnectWait(10*time.Millisecond), nats.Timeout(patience))
	must(t, err)
	defer responder.Close()
	if name, cluster, others := responder.ConnectedServerName(), responder.ConnectedClusterName(), responder.DiscoveredServers(); name != "n5" || cluster != "tribus" || len(others) != 4 {
		t.Errorf("connected to %q of %q, beside %v", name, cluster, others)
	}
	_, err = responder.Subscribe("echo", func(m *nats.Msg) { _ = m.Respond(m.Data) })
	must(t, err)
	for _, n := range c.Nodes[2:] {
		n.Kill()
	}
	binarytest.Eventually(t, "the responder has moved", func() bool { return slices.Contains([]string{"n1", "n2"}, responder.ConnectedServerName()) })

	other := map[string]*server{"n1": second, "n2": first}[responder.ConnectedServerName()]
	other.awaitInterest(responder.ConnectedServerName(), "echo")
	requester := other.connectNATS()
	answer, err := requester.Request("echo", []byte("hello"), patience)
	must(t, err)
	if _, err := requester.Request("nobody", nil, patience); string(answer.Data) != "hello" || !errors.Is(err, nats.ErrNoResponders) {
		t.Errorf("the answer is %q, and a request to nobody got %v", answer.Data, err)
	}
}

func TestClusterStoresAndAnnouncesEachMessageOnce(t *testing.T) {
	t.Parallel()
	c := binarytest.StartCluster(t, 3)
	nodes := []*server{natsNode(t, c, 0), natsNode(t, c, 1), natsNode(t, c, 2)}
	// A message is announced by its topic's leader, and not again by the next.
	for _, s := range nodes {
		operator{s}.await("the leaders stay put", leadersAreSpread)
	}
	stream, err := nodes[0].jetStream().CreateStream(t.Context(), jetstream.StreamConfig{Name: topic, Subjects: []string{topic}})
	must(t, err)
	var subscribers []inbox
	for i, s := range nodes {
		subscribers = append(subscribers, s.subscribeCore())
		for _, other := range slices.Delete(slices.Clone(nodes), i, i+1) {
			other.awaitInterest(c.Nodes[i].Name, topic)
		}
	}

	var want []string
	for i, s := range nodes {
		want = append(want, fmt.Sprint("nats ", i), fmt.Sprint("dapr ", i), fmt.Sprint("rocketmq ", i))
		_, err := s.jetStream().Publish(t.Context(), topic, []byte(want[3*i]))
		must(t, err)
		s.publishDapr(want[3*i+1])
		s.publishRocketMQ(want[3*i+2])
	}
	for _, in := range subscribers {
		in.expect(t, want...)
	}
	info, err := stream.Info(t.Context())
	must(t, err)
	if info.State.Msgs != uint64(len(want)) {
		t.Errorf("the stream has %d messages, want %d", info.State.Msgs, len(want))
	}
}

// One of the nodes is the leader when it is killed, and one is the client's.
func TestClusterStreamingClientOutlivesEachNode(t *testing.T) {
	t.Parallel()
	c := binarytest.StartCluster(t, 3)
	client, err := stan.Connect("test-cluster", "billing", stan.NatsURL(strings.Join(c.Addresses("nats"), ",")), stan.ConnectWait(patience),
		stan.PubAckWait(5*time.Second), stan.NatsOptions(nats.ReconnectWait(10*time.Millisecond), nats.Timeout(patience)))
	must(t, err)
	defer client.Close()
	subscribers := map[string]chan *stan.Msg{"": make(chan *stan.Msg, 1000), "workers": make(chan *stan.Msg, 1000)}
	for queue, messages := range subscribers {
		_, err := client.QueueSubscribe("orders", queue, func(m *stan.Msg) { messages <- m },
			stan.DurableName("d"), stan.SetManualAckMode(), stan.AckWait(time.Second))
		must(t, err)
	}
	publish := func(body string) {
		binarytest.Eventually(t, body+" is published", func() bool { return client.NatsConn().Flush() == nil && client.Publish("orders", []byte(body)) == nil })
	}

	for _, n := range c.Nodes {
		// The first is in flight, and not acked, when the node dies.
		before, after := "before "+n.Name, "after "+n.Name
		publish(before)
		for _, messages := range subscribers {
			for string(receive(t, before, messages).Data) != before {
			}
		}
		n.Kill()
		publish(after)
		for _, messages := range subscribers {
			for missing := map[string]bool{before: true, after: true}; len(missing) > 0; {
				m := receive(t, fmt.Sprint(missing), messages)
				_ = m.Ack() // One that is lost only brings its message again.
				delete(missing, string(m.Data))
			}
		}
		n.Restart()
	}
	must(t, client.Close())
}
