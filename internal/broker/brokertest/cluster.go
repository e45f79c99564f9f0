package brokertest

import (
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/cluster"
	"example.com/tribus/internal/cluster/peer"
	"example.com/tribus/internal/store/disk/simdisk"
)

// A Node is one broker of a cluster on loopback. Restart replaces its Broker and Network.
type Node struct {
	Name    string
	Broker  *broker.Broker
	Network *peer.Network
	Disk    *simdisk.Disk

	t     testing.TB
	peers map[string]string

	mu      sync.Mutex
	serving *peer.Network
}

// Cluster returns nodes named a, b, c and so on, once all are ready. They stop when the test ends.
func Cluster(t testing.TB, size int) []*Node {
	t.Helper()
	peers := map[string]string{}
	nodes := make([]*Node, size)
	for i := range nodes {
		nodes[i] = &Node{Name: fmt.Sprintf("%c", 'a'+i), Disk: simdisk.New(), t: t, peers: peers}
		peers[nodes[i].Name] = nodes[i].listen()
	}
	for _, n := range nodes {
		n.start()
		t.Cleanup(n.Stop)
	}
	AwaitReady(t, nodes...)
	return nodes
}

// AwaitReady waits until the nodes are ready, and have caught up with each other.
func AwaitReady(t testing.TB, nodes ...*Node) {
	t.Helper()
	unready := func(n *Node) bool { return n.Broker.Cluster().Ready() != nil || n.Broker.Refresh(nil) != nil }
	for deadline := time.Now().Add(time.Minute); slices.ContainsFunc(nodes, unready); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the cluster did not become ready")
		}
	}
}

// listen keeps the node's port for the whole test, so that nothing else can take it during a restart.
func (n *Node) listen() (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		n.t.Fatal(err)
	}
	var accepting sync.WaitGroup
	n.t.Cleanup(func() {
		_ = listener.Close()
		accepting.Wait()
	})
	accepting.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			n.mu.Lock()
			network := n.serving
			n.mu.Unlock()
			if network == nil {
				_ = conn.Close()
			} else {
				_ = network.Serve(&once{conn: conn, Listener: listener}) // It ends after the one connection.
			}
		}
	})
	return listener.Addr().String()
}

// once is a listener with a single connection.
type once struct {
	net.Listener
	conn net.Conn
}

func (l *once) Accept() (conn net.Conn, err error) {
	if conn, l.conn = l.conn, nil; conn == nil {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (l *once) Close() error {
	if l.conn != nil {
		return l.conn.Close()
	}
	return nil
}

func (n *Node) start() {
	n.t.Helper()
	n.Network = peer.New(peer.Options{Name: n.Name})
	options := smallOptions(n.Disk)
	options.Cluster = &cluster.Options{Name: n.Name, Peers: n.peers, Network: n.Network}
	options.Logger = slog.New(slog.NewTextHandler(n.t.Output(), &slog.HandlerOptions{Level: slog.LevelError})).With("node", n.Name)
	b, err := broker.Open(options)
	if err != nil {
		n.t.Fatal(err)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.Broker, n.serving = b, n.Network
}

// Stop cuts the node off, as a crash would, and closes its broker. It may be called again.
func (n *Node) Stop() {
	n.mu.Lock()
	running := n.serving != nil
	n.serving = nil
	n.mu.Unlock()
	if !running {
		return
	}
	n.Network.Close()
	if err := n.Broker.Close(); err != nil {
		n.t.Errorf("node %s: %v", n.Name, err)
	}
}

// Restart starts the node again on its Disk. It does not wait for the node to be ready.
func (n *Node) Restart() {
	n.t.Helper()
	n.Stop()
	n.start()
}
