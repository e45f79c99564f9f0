package cluster

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/tribus/internal/cluster/peer"
	"example.com/tribus/internal/cluster/simnet"
	"example.com/tribus/internal/store/disk/simdisk"
	"example.com/tribus/internal/store/journal"
)

// These tests are for the sizes and timings that the broker's simulation does not reach. They run under
// a fake clock, with a machine that only counts.

const testShards = 2

type testCluster struct {
	t       *testing.T
	network *simnet.Network
	nodes   []*testNode
	// bytesPerTick, unless zero, is the speed of each connection.
	bytesPerTick atomic.Int64
}

// A testNode is its own machine. It takes no checkpoint, so a restart replays the whole journal.
type testNode struct {
	*Node
	cluster *testCluster
	name    string
	peers   map[string]string
	disk    *simdisk.Disk
	stop    func()
	// installTime is how long a snapshot takes once it has arrived.
	installTime time.Duration
	diskStuck   atomic.Bool
	sentBytes   atomic.Int64

	mu        sync.Mutex
	positions [testShards]Position
	proposals int
}

// A testTicket has room for its answer.
type testTicket chan error

func (ticket testTicket) wait() error {
	select {
	case err := <-ticket:
		return err
	case <-time.After(time.Minute):
		return context.DeadlineExceeded
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startCluster(t *testing.T, names ...string) *testCluster {
	c := &testCluster{t: t, network: simnet.New()}
	peers := map[string]string{}
	for _, name := range names {
		peers[name] = name + ":6222"
		c.nodes = append(c.nodes, &testNode{cluster: c, name: name, peers: peers, disk: simdisk.New()})
	}
	for _, n := range c.nodes {
		n.start()
		t.Cleanup(func() { n.stop() })
	}
	for _, n := range c.nodes {
		await(t, "a cluster", func() bool { return n.Ready() == nil })
	}
	return c
}

// ledBy makes one node the leader of every shard, for good.
func (c *testCluster) ledBy(leader *testNode) {
	for _, n := range c.nodes {
		must(c.t, leader.Drain(c.t.Context(), n.name, n != leader))
	}
	for _, n := range c.nodes {
		for shard := range Shard(testShards) {
			await(c.t, "the leader", func() bool { return n.ShardStatus(shard).Leader == leader.name })
		}
	}
}

func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(tick) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func (n *testNode) start() {
	c, logger := n.cluster, slog.New(slog.DiscardHandler)
	host := c.network.Start(strings.TrimSuffix(n.peers[n.name], ":6222"))
	network := peer.New(peer.Options{Name: n.name, Logger: logger, Dial: func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := host.Dial(ctx, address)
		return slowConn{conn, n}, err
	}})
	n.proposals = 0
	for shard := range n.positions {
		n.positions[shard] = Position{Shard: Shard(shard), Term: foundingTerm}
	}
	must(c.t, n.disk.MkdirAll("/data"))
	recovery, err := Recover(n.disk, "/data", &Options{Name: n.name, Peers: n.peers, Network: network, LogBytes: 1 << 10})
	must(c.t, err)
	j, err := journal.Open(n.disk, "/data/journal", 0, journal.Options{FileBytes: 64 << 10}, recovery.Replay)
	must(c.t, err)
	n.Node, err = recovery.Finish(j, n, n.positions[:], logger)
	must(c.t, err)
	must(c.t, n.Replay())
	n.Start()
	go func() { _ = network.Serve(host) }()
	n.stop = sync.OnceFunc(func() {
		n.Stop()
		network.Close()
		host.Die(false)
		_ = j.Close()
	})
}

type slowConn struct {
	net.Conn
	from *testNode
}

func (c slowConn) Write(p []byte) (written int, err error) {
	c.from.sentBytes.Add(int64(len(p)))
	for speed := int(c.from.cluster.bytesPerTick.Load()); speed > 0 && len(p)-written > speed; written += speed {
		if _, err := c.Conn.Write(p[written : written+speed]); err != nil {
			return written, err
		}
		time.Sleep(tick)
	}
	last, err := c.Conn.Write(p[written:])
	return written + last, err
}

// submit makes a proposal of a size or, if that is zero, a read.
func (n *testNode) submit(shard Shard, bytes int) testTicket {
	ticket := make(testTicket, 1)
	request := Request{Shard: shard, Ticket: ticket}
	if bytes > 0 {
		request.Data = make([]byte, TimeBytes+bytes)
	}
	n.Submit(false, request)
	return ticket
}

func (n *testNode) appliedProposals() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.proposals
}

func (n *testNode) Apply(round *Round) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, e := range round.Entries {
		p := &n.positions[e.Shard]
		if p.Index, p.Term = e.Index, e.Term; e.Members != nil {
			p.Members = e.Members
		}
		if e.Data != nil {
			n.proposals++
		}
		if e.Ticket != nil {
			e.Ticket.(testTicket) <- nil
		}
	}
	for _, answer := range round.Answers {
		answer.Ticket.(testTicket) <- answer.Err
	}
	return nil
}

func (n *testNode) SendSnapshot(shard Shard, approve func() error, to io.ReadWriter) error {
	n.mu.Lock()
	position := n.positions[shard]
	n.mu.Unlock()
	if err := approve(); err != nil {
		return err
	}
	return peer.WriteFrame(to, mustJSON(position))
}

func (n *testNode) InstallSnapshot(shard Shard, from io.ReadWriter) (p Position, err error) {
	frame, err := peer.ReadFrame(from, 1<<20)
	if err != nil {
		return p, err
	}
	sleep(n.ctx, n.installTime)
	n.mu.Lock()
	defer n.mu.Unlock()
	err = json.Unmarshal(frame, &p)
	n.positions[shard] = p
	return p, err
}

func (n *testNode) Persist(write func() error) error {
	time.Sleep(time.Millisecond)
	for n.diskStuck.Load() && sleep(n.ctx, tick) {
	}
	return write()
}

func (n *testNode) Fail(err error) { n.cluster.t.Errorf("node %s failed: %v", n.name, err) }
