package e2e

import (
	"os"
	"strings"
	"testing"

	"example.com/tribus/internal/binarytest"
)

func TestWrongNodesAndChangesAreRefused(t *testing.T) {
	t.Parallel()
	const secret, wrongSecret = "the-secret-that-the-nodes-of-this-test-share", "a-secret-that-only-one-of-the-nodes-has"
	c := binarytest.NewCluster(t, 3)
	for _, n := range c.Nodes {
		n.Env = []string{"TRIBUS_CLUSTER_SECRET=" + secret}
	}
	c.Start()
	first, third := operate(t, c.Nodes[0]), c.Nodes[2]
	first.cli("", "pub", topic, "kept").ExpectOutput(t, "Stored in orders as sequence 1\n")
	first.report("status --wait")

	for words, want := range map[string]string{
		"add n4":                           "not written as NAME=HOST:PORT",
		"add ../n4=127.0.0.1:1":            "cannot name a node",
		"add n4=127.0.0.1:0":               "not an address",
		"add n4=" + c.Nodes[1].PeerAddress: "n2",
		"remove n4 --yes":                  `no node "n4"`,
		"remove n1 --yes":                  "does not remove itself",
		"drain n4":                         `no such node: "n4"`,
	} {
		first.cluster("", words).ExpectFailure(t, 1, want)
	}

	third.Stop()
	ownDir, ownEnv := third.Dir, third.Env
	refused := func(cause string) {
		t.Helper()
		binarytest.Spawn(t, third.Command()).Wait().ExpectFailure(t, 1, cause)
	}
	cloneOf := func(dir string) string {
		clone := t.TempDir()
		must(t, os.CopyFS(clone, os.DirFS(dir)))
		return clone
	}

	third.Env = []string{"TRIBUS_CLUSTER_SECRET=" + wrongSecret}
	third.Start()
	third.Await(&third.Stderr, "different cluster secret")
	first.Await(&first.Stderr, "different cluster secret")
	if third.Ready() {
		t.Error("a node with the wrong secret is ready")
	}
	third.Kill()
	if logs := first.Stderr.String() + third.Stderr.String(); strings.Contains(logs, secret) || strings.Contains(logs, wrongSecret) {
		t.Error("a secret was logged")
	}
	third.Env = ownEnv

	other := binarytest.StartCluster(t, 3)
	for _, n := range other.Nodes {
		n.Kill()
	}
	third.Dir = other.Nodes[2].Dir
	refused("another cluster")

	third.Dir = cloneOf(ownDir)
	third.Name = "n4"
	refused(`node "n3"`)
	third.Name = "n3"
	run(t, "", binarytest.ServeArgs("--data", third.Dir)...).ExpectFailure(t, 1, "--node")

	// A copy of the folder, started beside the original.
	twinDir := third.Dir
	third.Dir = ownDir
	third.Restart()
	twin := c.NewNode()
	twin.Name, twin.Dir, twin.Env, twin.Peers = "n3", twinDir, ownEnv, []*binarytest.Node{c.Nodes[0], c.Nodes[1], twin}
	binarytest.Spawn(t, twin.Command()).Wait().ExpectFailure(t, 1, "copy")

	first.report("status --wait")
	operate(t, third).expectCopy([]string{"kept"})
}

func TestANodeWithoutSafeSettingsDoesNotStart(t *testing.T) {
	t.Parallel()
	run(t, "", binarytest.ServeArgs("--node", "a", "--peers", "a=127.0.0.1,b=b.invalid", "--insecure")...).
		ExpectFailure(t, 1, "--cluster-secret-file")
	n := binarytest.NewCluster(t, 1).Nodes[0]
	n.Env = []string{"TRIBUS_CLUSTER_SECRET=hunter2"}
	binarytest.Spawn(t, n.Command()).Wait().ExpectFailure(t, 1, "needs at least 32")
}
