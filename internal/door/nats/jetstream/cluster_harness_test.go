package jetstream_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/door/nats/jetstream"
	"example.com/tribus/internal/door/nats/mesh"
	"example.com/tribus/internal/router"
)

// member is a node with a door and a client.
type member struct {
	*fixture
	name string
	node *brokertest.Node
	// unlink takes it out of the mesh.
	unlink func()
}

type cluster []*member

func startCluster(t *testing.T) (c cluster) {
	for _, node := range brokertest.Cluster(t, 3) {
		r := router.New()
		unlink := sync.OnceFunc(mesh.New(mesh.Options{Network: node.Network, Router: r}).Close)
		t.Cleanup(unlink)
		c = append(c, &member{serve(t, jetstream.Options{Broker: node.Broker, Router: r}), node.Name, node, unlink})
	}
	eventually(t, "every node has a link to every other", func() bool {
		return !slices.ContainsFunc(c, func(a *member) bool {
			return slices.ContainsFunc(c, func(b *member) bool { return a != b && a.router.Link(b.name) == 0 })
		})
	})
	return c
}

// run gives a subtest clients of its own.
func (c cluster) run(t *testing.T, name string, test func(*testing.T, cluster)) {
	t.Run(name, func(t *testing.T) {
		var own cluster
		for _, m := range c {
			f := connect(t, m.nc.ConnectedAddr())
			f.broker, f.router, f.stop = m.broker, m.router, m.stop
			own = append(own, &member{f, m.name, m.node, m.unlink})
		}
		test(t, own)
	})
}

// byLeadOf returns the members with a stream's leader first, once they agree on it.
func (c cluster) byLeadOf(stream string) cluster {
	var leader int
	eventually(c[0].t, "the nodes agree on a leader", func() bool {
		leader = slices.IndexFunc(c, func(m *member) bool { return m.broker.Topic(stream).Leads() })
		return leader >= 0 && !slices.ContainsFunc(c, func(m *member) bool { return m.broker.Topic(stream).Leader() != c[leader].name })
	})
	return slices.Concat(c[leader:], c[:leader])
}

// die stops a member without a word to the others.
func (m *member) die() {
	m.unlink()
	m.node.Stop()
	m.stop()
}

// call returns the error in the response to an API request, or nil.
func (f *fixture) call(subject, body string) *js.APIError {
	var response struct{ Error *js.APIError }
	f.request("$JS.API."+subject, []byte(body), &response)
	return response.Error
}

func (f *fixture) moveLead(stream string, to *member) {
	f.t.Helper()
	if err := f.call("STREAM.LEADER.STEPDOWN."+stream, fmt.Sprintf(`{"placement":{"preferred":%q}}`, to.name)); err != nil {
		f.t.Fatal(err)
	}
}

// pull sends a request for messages, and returns its inbox.
func (f *fixture) pull(consumer, body string) *natsgo.Subscription {
	inbox := must(f.nc.SubscribeSync(f.nc.NewInbox()))
	check(f.t, f.nc.PublishRequest("$JS.API.CONSUMER.MSG.NEXT."+consumer, inbox.Subject, []byte(body)))
	return inbox
}

// next returns the body of a subscription's next message, or else its status.
func (f *fixture) next(sub *natsgo.Subscription) string {
	m := must(sub.NextMsgWithContext(f.ctx))
	if status := m.Header.Get("Status"); status != "" {
		return status + " " + m.Header.Get("Description")
	}
	return string(m.Data)
}

func (f *fixture) consumerInfo(stream, name string) *js.ConsumerInfo {
	return must(f.Consumer(f.ctx, stream, name)).CachedInfo()
}

func eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for began := time.Now(); !happened(); time.Sleep(2 * time.Millisecond) {
		if time.Since(began) > patience {
			t.Fatal("it never happened that", what)
		}
	}
}

func receive[T any](t testing.TB, what string, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(patience):
		t.Fatal("gave up waiting for", what)
	}
	return value
}
