package binarytest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// A Cluster is several "tribus serve" processes on loopback.
type Cluster struct {
	Nodes []*Node // named n1, n2 and so on

	t    testing.TB
	args []string
}

// A Node keeps its name, folder and ports when it is restarted.
type Node struct {
	*Server // the latest process, nil before the first

	Name        string
	Dir         string
	PeerAddress string
	// These take effect at the next start.
	Peers     []*Node // for --peers; nil for every node of the cluster
	Args, Env []string

	cluster   *Cluster
	portFlags []string
}

// StartCluster starts size nodes, each with these further arguments, and waits
// until all are ready.
func StartCluster(t testing.TB, size int, args ...string) *Cluster {
	t.Helper()
	c := NewCluster(t, size, args...)
	c.Start()
	return c
}

// NewCluster plans size nodes, and starts none.
func NewCluster(t testing.TB, size int, args ...string) *Cluster {
	t.Helper()
	c := &Cluster{t: t, args: args}
	for range size {
		c.NewNode()
	}
	return c
}

// NewNode plans one more node. It is neither started nor added to the members.
func (c *Cluster) NewNode() *Node {
	c.t.Helper()
	port := reservePorts(c.t)
	n := &Node{
		Name: fmt.Sprint("n", len(c.Nodes)+1), Dir: filepath.Join(c.t.TempDir(), "data"),
		PeerAddress: loopback(port), cluster: c,
	}
	// RocketMQ's VIP channel takes the gap, two below the broker.
	for i, name := range []string{"nats", "nameserver", "", "rocketmq-grpc", "rocketmq", "dapr-http", "dapr-grpc", "admin"} {
		if name != "" {
			n.portFlags = append(n.portFlags, "--"+name+"-port", strconv.Itoa(port+1+i))
		}
	}
	c.Nodes = append(c.Nodes, n)
	return n
}

// Start starts the nodes that are not running, and waits until all are ready.
func (c *Cluster) Start() {
	c.t.Helper()
	for _, n := range c.Nodes {
		if !n.Running() {
			n.Start()
		}
	}
	c.AwaitReady()
}

// AwaitReady waits until each running node is ready.
func (c *Cluster) AwaitReady() {
	c.t.Helper()
	for _, n := range c.Running() {
		n.AwaitReady()
	}
}

// Running returns the nodes that have been started, and not stopped since.
func (c *Cluster) Running() []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return !n.Running() })
}

// Node returns the node with that name.
func (c *Cluster) Node(name string) *Node {
	c.t.Helper()
	i := slices.IndexFunc(c.Nodes, func(n *Node) bool { return n.Name == name })
	if i < 0 {
		c.t.Fatalf("there is no node %q", name)
	}
	return c.Nodes[i]
}

// Addresses returns one endpoint, such as "nats", of each running node.
func (c *Cluster) Addresses(endpoint string) (addresses []string) {
	for _, n := range c.Running() {
		addresses = append(addresses, n.Addresses[endpoint])
	}
	return addresses
}

// Command returns what Start would run.
func (n *Node) Command() *exec.Cmd {
	nodes := n.Peers
	if nodes == nil {
		nodes = n.cluster.Nodes
	}
	var peers []string
	for _, other := range nodes {
		peers = append(peers, other.Name+"="+other.PeerAddress)
	}
	args := []string{"serve", "--node", n.Name, "--peers", strings.Join(peers, ","), "--data", n.Dir}
	cmd := Command(n.cluster.t, slices.Concat(args, n.portFlags, n.cluster.args, n.Args)...)
	cmd.Env = append(cmd.Env, n.Env...)
	return cmd
}

// Start returns once the node listens, which needs no other node.
func (n *Node) Start() {
	n.cluster.t.Helper()
	n.Server = Serve(n.cluster.t, n.Command())
}

// Running reports whether the node has been started, and not stopped since.
func (n *Node) Running() bool { return n.Server != nil && !n.awaited }

// Ready reports whether /healthz answers 200.
func (n *Node) Ready() bool {
	client := http.Client{Timeout: Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	answer, err := client.Get("http://" + n.Addresses["admin"] + "/healthz")
	if err != nil {
		return false
	}
	answer.Body.Close()
	return answer.StatusCode == http.StatusOK
}

// AwaitReady waits until Ready.
func (n *Node) AwaitReady() {
	n.t.Helper()
	Eventually(n.t, "node "+n.Name+" is ready", func() bool {
		n.ExpectRunning()
		return n.Ready()
	})
}

// Stop sends SIGTERM and requires a clean exit. Windows has no such signal, so
// there it kills.
func (n *Node) Stop() {
	n.t.Helper()
	if runtime.GOOS == "windows" {
		n.Kill()
		return
	}
	n.ExpectRunning()
	if err := n.Cmd.Process.Signal(syscall.SIGTERM); err != nil {
		n.t.Fatal(err)
	}
	if status := n.Wait().Status; status != 0 {
		n.t.Fatalf("node %s exited with status %d", n.Name, status)
	}
}

// Restart stops the node if it is running, starts it and waits until it is ready.
func (n *Node) Restart() {
	n.t.Helper()
	if n.Running() {
		n.Stop()
	}
	n.Start()
	n.AwaitReady()
}

// Wipe kills the node if it is running, and deletes its data.
func (n *Node) Wipe() {
	n.t.Helper()
	if n.Running() {
		n.Kill()
	}
	if err := os.RemoveAll(n.Dir); err != nil {
		n.t.Fatal(err)
	}
}

// The blocks lie below every system's ephemeral ports, so that nothing is given
// a node's port by chance while it is down.
const (
	firstBlockPort = 20000
	blockPorts     = 10
	portBlocks     = 1200
)

// reservePorts returns the first of blockPorts-1 free ports. Listening on the
// port before it keeps other tests, in any process, out of the block.
func reservePorts(t testing.TB) int {
	t.Helper()
	for _, block := range rand.Perm(portBlocks) {
		first := firstBlockPort + block*blockPorts
		guard, err := net.Listen("tcp", loopback(first))
		if err != nil {
			continue
		}
		if allFree(first+1, first+blockPorts) {
			t.Cleanup(func() { guard.Close() })
			return first + 1
		}
		guard.Close()
	}
	t.Fatal("no block of ports is free")
	return 0
}

func allFree(from, to int) bool {
	for port := from; port < to; port++ {
		probe, err := net.Listen("tcp", loopback(port))
		if err != nil {
			return false
		}
		probe.Close()
	}
	return true
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
