package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/internal/admin"
	"example.com/tribus/internal/binarytest"
	"example.com/tribus/internal/tlsfile/tlsfiletest"
)

func TestOneNodeGrowsToFiveAndShrinks(t *testing.T) {
	t.Parallel()
	c, authority := binarytest.NewCluster(t, 3), tlsfiletest.NewAuthority(t)
	certify := func(n *binarytest.Node) {
		paths := authority.Issue(n.Name)
		n.Args = []string{"--cluster-cert", paths.Cert, "--cluster-key", paths.Key, "--cluster-ca", paths.CA}
	}

	single := serve(t, "--data", c.Nodes[1].Dir)
	single.cli("", "pub", topic, "before").ExpectOutput(t, "Stored in orders as sequence 1\n")
	consumer, err := single.jetStream().CreateConsumer(t.Context(), topic, jetstream.ConsumerConfig{Durable: group})
	must(t, err)
	fetchAll(t, consumer, "before")
	single.cli("", "cluster", "status").ExpectFailure(t, 1, "not a node of a cluster")
	single.kill()

	for _, n := range c.Nodes {
		certify(n)
	}
	c.Start()
	first := operate(t, c.Nodes[0])
	first.cli("", "pub", topic, "after").ExpectOutput(t, "Stored in orders as sequence 2\n")
	expectReplicas := func(want int) {
		t.Helper()
		binarytest.Eventually(t, fmt.Sprint("the topic has ", want, " replicas"), func() bool {
			return slices.ContainsFunc(first.report("status --wait --topics").Topics, func(s admin.TopicStatus) bool {
				return s.Name == topic && s.Replicas == want
			})
		})
	}
	expectReplicas(3)

	// The fourth is added and then started, and the fifth the other way round.
	fourth := c.NewNode()
	certify(fourth)
	first.cluster("", "add --timeout 1ms n4="+fourth.PeerAddress).ExpectFailure(t, 1, "carries on without this command")
	first.cluster("", "add --no-wait n4="+fourth.PeerAddress).
		ExpectOutput(t, "The change is accepted, and node n4 has yet to start at "+fourth.PeerAddress+".\n")
	fourth.Start()
	fifth := c.NewNode()
	certify(fifth)
	fifth.Start()
	first.cluster("", "add n5="+fifth.PeerAddress).ExpectOutput(t, "Node n5 has joined.\n")
	expectReplicas(5)
	first.await("all five nodes lead", leadersAreSpread)
	operate(t, fourth).expectCopy([]string{"before", "after"})
	consumer, err = operate(t, fifth).jetStream().Consumer(t.Context(), topic, group)
	must(t, err)
	fetchAll(t, consumer, "after")

	if drained := first.report("drain n2"); drained.Find("n2").Leads != 0 || drained.Find("n2").State != "draining" {
		t.Errorf("after draining n2: %+v", drained)
	}
	if got := first.cluster("", "status"); !strings.Contains(got.Stdout, "drained") {
		t.Errorf("status: %+v", got)
	}
	first.cluster("", "drain n2 --undo").ExpectOutput(t, "Node n2 may lead again.\n")
	first.await("n2 leads again", leadersAreSpread)

	first.cluster("", "remove n2").ExpectFailure(t, 1, "nothing was removed")
	first.cluster("n3\n", "remove n2").ExpectFailure(t, 1, "nothing was removed")
	first.cluster("n2\n", "remove n2").ExpectOutput(t, "Node n2 is removed.\n")
	c.Node("n2").Wait().ExpectFailure(t, 1, "removed")
	fifth.Kill()
	first.cluster("", "remove n5 --yes").ExpectOutput(t, "Node n5 is removed.\n")
	binarytest.Spawn(t, fifth.Command()).Wait().ExpectFailure(t, 1, "removed")
	expectReplicas(3)
	first.cli("", "pub", topic, "last").ExpectOutput(t, "Stored in orders as sequence 3\n")
}

func TestNodesReturnUnderLoad(t *testing.T) {
	t.Parallel()
	c := binarytest.StartCluster(t, 3)
	publisher := publishSteadily(t, c)
	restart := func(n *binarytest.Node) {
		t.Helper()
		publisher.awaitProgress()
		n.Start()
		operate(t, n).report("status --wait")
	}

	for _, n := range c.Nodes {
		n.Stop()
		restart(n)
	}

	// A node moves to another address.
	c.Nodes[2].PeerAddress = binarytest.NewCluster(t, 1).Nodes[0].PeerAddress
	for _, n := range c.Nodes {
		n.Stop()
		n.Start()
	}
	c.AwaitReady()
	operate(t, c.Nodes[0]).report("status --wait")

	c.Nodes[0].Wipe()
	restart(c.Nodes[0])

	// A marker that has been applied, and has records after it, is no torn tail.
	damaged := c.Nodes[1]
	operate(t, damaged).cli("", "pub", "markers", "a marker in the journal").ExpectOutput(t, "Stored in markers as sequence 1\n")
	operate(t, damaged).cli("", "pub", "markers", "later").ExpectOutput(t, "Stored in markers as sequence 2\n")
	damaged.Kill()
	damageJournal(t, damaged.Dir, "a marker in the journal")
	restart(damaged)
	damaged.Await(&damaged.Stderr, "it is set aside")
	operate(t, damaged).cli("", "sub", "markers", "-n", "1").ExpectOutput(t, "#1 markers a marker in the journal\n")

	bodies := publisher.finish()
	for _, n := range c.Nodes {
		operate(t, n).expectCopy(bodies)
	}

	c.Nodes[1].Kill()
	c.Nodes[2].Kill()
	alone := operate(t, c.Nodes[0])
	binarytest.Eventually(t, "the last node is not ready", func() bool { return !c.Nodes[0].Ready() })
	alone.expectHealth(http.StatusServiceUnavailable)
	alone.cluster("", "status").ExpectFailure(t, 1, "node n1 is not ready")
	alone.cli("", "pub", topic, "refused").ExpectFailure(t, 1, "cluster") // refused, or its outcome unknown
	c.Nodes[0].Stop()
}

// damageJournal changes one byte of the record that holds marker.
func damageJournal(t *testing.T, dir, marker string) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, "journal", "*.journal"))
	must(t, err)
	for _, file := range files {
		data, err := os.ReadFile(file)
		must(t, err)
		if at := bytes.Index(data, []byte(marker)); at >= 0 {
			data[at] ^= 1
			must(t, os.WriteFile(file, data, 0o600))
			return
		}
	}
	t.Fatalf("none of %q holds %q", files, marker)
}
