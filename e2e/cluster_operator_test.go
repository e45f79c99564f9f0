package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/internal/admin"
	"example.com/tribus/internal/binarytest"
)

// An operator runs commands against one node.
type operator struct{ *server }

func operate(t *testing.T, n *binarytest.Node) operator {
	return operator{&server{n.Server, t, n.Addresses}}
}

// cluster runs "tribus cluster" with these words, and answers its question with stdin.
func (o operator) cluster(stdin, words string) binarytest.Outcome {
	o.t.Helper()
	return o.cli(stdin, strings.Fields("cluster "+words)...)
}

type clusterReport struct {
	admin.ClusterStatus
	Topics []admin.TopicStatus
}

// report runs a command that must succeed, with --json.
func (o operator) report(words string) (report clusterReport) {
	o.t.Helper()
	got := o.cluster("", words+" --json --timeout "+patience.String())
	if err := json.Unmarshal([]byte(got.Stdout), &report); err != nil || got.Status != 0 {
		o.t.Fatalf("tribus cluster %s: %+v", words, got)
	}
	return report
}

func (o operator) client() *admin.Client {
	client, err := admin.NewClient(o.addresses["admin"])
	must(o.t, err)
	return client
}

func (o operator) await(what string, holds func(*admin.ClusterStatus) bool) {
	o.t.Helper()
	binarytest.Eventually(o.t, what, func() bool {
		status, err := o.client().Cluster(o.t.Context())
		must(o.t, err)
		return holds(status)
	})
}

// expectCopy requires that the node's own copy of the topic starts with these bodies.
func (o operator) expectCopy(bodies []string) {
	o.t.Helper()
	ctx, cancel := context.WithTimeout(o.t.Context(), patience)
	defer cancel()
	feed, err := o.client().Follow(ctx, topic, false)
	must(o.t, err)
	defer feed.Close()
	for i, want := range bodies {
		m, err := feed.Next()
		must(o.t, err)
		if m.Body() != want || m.Sequence != uint64(i+1) {
			o.t.Fatalf("message %d is %q, with sequence %d; want %q", i+1, m.Body(), m.Sequence, want)
		}
	}
}

// A steadyPublisher sends numbered messages through JetStream, each until it is
// acknowledged. Its ids make a resend harmless.
type steadyPublisher struct {
	t      *testing.T
	acked  atomic.Int64
	resent atomic.Int64
	stop   func()
}

func publishSteadily(t *testing.T, c *binarytest.Cluster) *steadyPublisher {
	conn, err := nats.Connect(strings.Join(c.Addresses("nats"), ","), nats.MaxReconnects(-1), nats.Timeout(patience))
	must(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(patience))
	must(t, err)
	_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: topic, Replicas: 3})
	must(t, err)

	p := &steadyPublisher{t: t}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			p.publishNext(ctx, js)
		}
	})
	p.stop = func() { cancel(); running.Wait() }
	t.Cleanup(p.stop)
	return p
}

func (p *steadyPublisher) publishNext(ctx context.Context, js jetstream.JetStream) {
	// The answer is lost if the client's own node stops, so this is how soon it resends.
	ctx, cancel := context.WithTimeout(ctx, nats.DefaultTimeout/4)
	defer cancel()
	number := p.acked.Load() + 1
	body := strconv.FormatInt(number, 10)
	ack, err := js.Publish(ctx, topic, []byte(body), jetstream.WithMsgID(body))
	if err != nil {
		p.resent.Add(1)
		<-ctx.Done()
		return
	}
	if ack.Sequence != uint64(number) {
		p.t.Errorf("message %d has sequence %d", number, ack.Sequence)
	}
	p.acked.Add(1)
}

// awaitProgress returns once more messages have been acknowledged.
func (p *steadyPublisher) awaitProgress() {
	p.t.Helper()
	goal := p.acked.Load() + 20
	binarytest.Eventually(p.t, "publishing goes on", func() bool { return p.acked.Load() >= goal })
}

// finish stops publishing, and returns the bodies that were acknowledged.
func (p *steadyPublisher) finish() (bodies []string) {
	p.awaitProgress()
	p.stop()
	p.t.Logf("%d messages, %d resent", p.acked.Load(), p.resent.Load())
	for i := range p.acked.Load() {
		bodies = append(bodies, fmt.Sprint(i+1))
	}
	return bodies
}

func leadersAreSpread(s *admin.ClusterStatus) bool {
	return !slices.ContainsFunc(s.Nodes, func(n admin.NodeStatus) bool {
		return n.Leads < len(s.Shards)/len(s.Nodes) || n.Leads > len(s.Shards)/len(s.Nodes)+1
	})
}
