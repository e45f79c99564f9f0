package jetstream_test

import (
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/internal/broker/brokertest"
	core "example.com/tribus/internal/cluster"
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
	nodes := brokertest.Cluster(t, 3)
	brokertest.AwaitSpread(t, nodes...)
	for _, node := range nodes {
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

// shards returns the cluster's shards as a member sees them.
func (m *member) shards() []core.ShardStatus { return m.broker.Cluster().Status().Shards }

func (m *member) leads() (count int) {
	for _, s := range m.shards() {
		if s.Leader == m.name {
			count++
		}
	}
	return count
}

// elections returns how many have begun.
func (c cluster) elections() (most int) {
	for _, m := range c {
		terms := 0
		for _, s := range m.shards() {
			terms += int(s.Term)
		}
		most = max(most, terms)
	}
	return most
}

// attempt is one run of a scenario, whose failure is a panic.
type attempt struct {
	testing.TB
	// planned counts the elections that the scenario has caused.
	planned int
}

func (*attempt) Fatal(args ...any)                 { panic(fmt.Sprintln(args...)) }
func (*attempt) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

type scenario struct {
	name string
	run  func(testing.TB, cluster)
}

// play runs scenarios in turn on one cluster. They assume that leaders stay put, which a busy machine or
// the spreading of leaders can undo. So one that fails after an election that it did not cause starts
// again on a new cluster.
func play(t *testing.T, scenarios ...scenario) {
	const maxAttempts = 5
	c := startCluster(t)
	for _, s := range scenarios {
		for attempts := 1; ; attempts++ {
			a, before := &attempt{TB: t}, c.elections()
			failure := c.try(a, s)
			if failure == "" {
				break
			}
			if c.elections() <= before+a.planned || attempts == maxAttempts {
				t.Fatalf("%s: %s", s.name, failure)
			}
			t.Logf("%s was disturbed by an election: %s", s.name, failure)
			c = startCluster(t)
		}
	}
}

// try gives a scenario clients of its own.
func (c cluster) try(a *attempt, s scenario) (failure string) {
	defer func() {
		if reason := recover(); reason != nil {
			failure = fmt.Sprintf("%v\n%s", reason, debug.Stack())
		}
	}()
	var own cluster
	for _, m := range c {
		f := connect(a, m.nc.ConnectedAddr())
		f.broker, f.router, f.stop = m.broker, m.router, m.stop
		own = append(own, &member{f, m.name, m.node, m.unlink})
	}
	s.run(a, own)
	return ""
}

func (f *fixture) planElections(count int) { f.t.(*attempt).planned += count }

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
	m.planElections(m.leads())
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
	f.planElections(1)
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
