package broker

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/cluster"
	"example.com/tribus/internal/cluster/peer"
	"example.com/tribus/internal/cluster/simnet"
	"example.com/tribus/internal/message"
	"example.com/tribus/internal/store/disk"
	"example.com/tribus/internal/store/disk/simdisk"
	"example.com/tribus/internal/turn"
)

// simNode is a machine, across its restarts.
type simNode struct {
	sim   *simulation
	name  string
	peers map[string]string
	// A paused node's clock and journal stand still.
	pausedUntil atomic.Int64
	syncDelay   atomic.Int64
	leaving     atomic.Bool

	mu      sync.Mutex
	disk    *simdisk.Disk
	process *process
	starts  uint64
}

// process is one run of a node.
type process struct {
	node    *simNode
	start   uint64
	broker  *Broker
	network *peer.Network
	host    *simnet.Host
	disk    *simdisk.Disk
	// dead is set before the disk's image is taken. What the process says after that was never heard.
	dead atomic.Bool
	gone chan struct{}
	// closing lets the power fail during a clean stop.
	closing turn.Lock
}

func (s *simulation) members() []*simNode {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.nodes)
}

func (s *simulation) addNode(peers map[string]string) *simNode {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := &simNode{sim: s, name: string(rune('a' + len(s.nodes))), peers: peers, disk: simdisk.New()}
	n.syncDelay.Store(int64(time.Millisecond))
	peers[n.name] = n.name + ":6222"
	s.nodes = append(s.nodes, n)
	return n
}

// found starts three nodes or five, at times from the data of a single one.
func (s *simulation) found() {
	random, peers := s.random(0), map[string]string{}
	size := 3
	if random.IntN(10) == 0 {
		size = 5
	}
	for range size {
		s.addNode(peers)
	}
	if random.IntN(8) == 0 {
		n := s.nodes[random.IntN(size)]
		single := got(Open(n.options(n.disk)))
		must(declareTopics(single))
		got(single.CreateTopic(TopicConfig{Name: "scratch", Queues: 1, Volatile: true}))
		batch := single.NewBatch()
		batch.Append(single.Topic(ledgerTopic), AnyQueue, &message.Message{Subject: []byte("k"), Body: []byte("single 0")})
		must(batch.Commit())
		s.history.published("single 0", batch.Results()[0])
		n.disk = n.disk.PowerLoss(s.seed)
		must(single.Close())
		s.saw("growth", true)
	}
	for _, n := range s.nodes {
		n.start()
	}
}

func (n *simNode) options(d *simdisk.Disk) Options {
	random := n.sim.random(uint64(n.name[0]))
	o := Options{
		FS: slowDisk{d, n}, Dir: "/data", Logger: slog.New(slog.DiscardHandler), CachedKeys: 256,
		SegmentBytes: 2 << 10, JournalFileBytes: 8 << 10, CheckpointBytes: 16 << 10 << random.IntN(3),
	}
	if *simLog {
		o.Logger = slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{Level: slog.LevelDebug})).With("node", n.name)
	}
	return o
}

// slowDisk makes the journal's syncs take time.
type slowDisk struct {
	*simdisk.Disk
	node *simNode
}

type slowFile struct {
	disk.File
	node *simNode
}

func (d slowDisk) Open(name string) (disk.File, error) {
	f, err := d.Disk.Open(name)
	if err == nil && strings.HasSuffix(name, ".journal") {
		f = slowFile{f, d.node}
	}
	return f, err
}

func (f slowFile) Sync() error {
	time.Sleep(max(time.Duration(f.node.syncDelay.Load()), f.node.pauseLeft()))
	return f.File.Sync()
}

func (n *simNode) pauseLeft() time.Duration { return time.Duration(n.pausedUntil.Load() - now()) }

// running returns nil if the node is down.
func (n *simNode) running() *process {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.process
}

func (n *simNode) start() {
	s := n.sim
	if n.running() != nil {
		return
	}
	s.logf("start %s", n.name)
	n.mu.Lock()
	n.starts++
	p := &process{node: n, start: n.starts, host: s.network.Start(n.name), disk: n.disk, gone: make(chan struct{})}
	n.mu.Unlock()
	o, ticks := n.options(p.disk), make(chan time.Time, 1)
	p.network = peer.New(peer.Options{Name: n.name, Dial: p.host.Dial, Logger: o.Logger})
	random := s.random(1)
	o.Cluster = &cluster.Options{
		Name: n.name, Peers: n.peers, Network: p.network, Ticks: ticks,
		LogBytes: 1 << 10 << random.IntN(6), SpillBytes: 1 << 8 << random.IntN(8),
	}
	var err error
	if p.broker, err = Open(o); err != nil {
		p.network.Close()
		n.refusedToStart(err)
		return
	}
	p.broker.Listen(Listener{Undecided: func(*Topic, *Held, int, *Batch) (time.Duration, bool) { return 5 * time.Second, true }})
	n.mu.Lock()
	n.process = p
	n.mu.Unlock()
	s.background.Go(func() { _ = p.network.Serve(p.host) })
	s.background.Go(func() { p.tick(ticks) })
}

// refusedToStart does what the error tells an operator to do.
func (n *simNode) refusedToStart(err error) {
	if !n.sim.isDamaged(n) || !isDamage(err) {
		n.sim.failf("node %s does not start: %w", n.name, err)
	}
	n.wipe()
}

func (n *simNode) wipe() {
	n.stop()
	n.mu.Lock()
	defer n.mu.Unlock()
	n.disk = simdisk.New()
}

// tick runs a clock that is a little fast or slow.
func (p *process) tick(ticks chan<- time.Time) {
	ticker := time.NewTicker(time.Duration(95+p.node.sim.random(uint64(p.node.name[0])).IntN(10)) * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case at := <-ticker.C:
			if p.node.pauseLeft() <= 0 && len(ticks) == 0 {
				ticks <- at
			}
		case <-p.gone:
			return
		}
	}
}

// end takes a process away. image says what is left of its disk.
func (p *process) end(silently bool, image func(*simdisk.Disk) *simdisk.Disk) {
	if p.dead.Swap(true) {
		return
	}
	n := p.node
	p.host.Die(silently)
	left := image(p.disk)
	n.mu.Lock()
	n.disk, n.process = left, nil
	n.mu.Unlock()
	n.sim.background.Go(p.close)
}

func (p *process) closeBroker() error {
	p.closing.Lock()
	defer p.closing.Unlock()
	return p.broker.Close()
}

func (p *process) close() {
	s, counters := p.node.sim, p.broker.Cluster().Counters()
	p.network.Close()
	_ = p.closeBroker()
	close(p.gone)
	s.saw("truncation", counters.Truncations > 0)
	s.saw("snapshot", counters.Snapshots > 0)
	s.saw("spill", counters.Spills > 0)
	_, err := p.disk.Stat("/data/journal/000000000001.journal")
	s.saw("recycling", errors.Is(err, os.ErrNotExist))
	for _, shard := range p.broker.shards {
		s.saw("election", shard.appliedTerm.Load() > 3)
	}
}

// stop is a clean one.
func (n *simNode) stop() {
	p := n.running()
	if p == nil {
		return
	}
	failure := p.broker.Err()
	if err := p.closeBroker(); err != nil && failure == nil && !p.dead.Load() {
		failure = err
	}
	expected := isDamage(failure) && n.sim.isDamaged(n) || errors.Is(failure, cluster.ErrNotAMember) && n.leaving.Load()
	if failure != nil && !expected && !p.dead.Load() {
		n.sim.failf("node %s failed: %w", n.name, failure)
	}
	p.end(false, (*simdisk.Disk).Kill)
	if isDamage(failure) && !isCorruption(failure) {
		n.wipe() // A flipped version reads as a newer format, which a node leaves to its operator.
	}
}

func (n *simNode) losePower(random *rand.Rand) {
	if p, seed := n.running(), random.Uint64N(4)*random.Uint64(); p != nil {
		p.end(true, func(d *simdisk.Disk) *simdisk.Disk { return d.PowerLoss(seed) })
	}
}

// losePowerSoon picks its moment by the disk's operations, to land inside checkpoints and installs.
func (n *simNode) losePowerSoon(random *rand.Rand) {
	p, operations, seed := n.running(), random.IntN(60), random.Uint64()
	if p == nil {
		return
	}
	p.disk.Observe(func(op simdisk.Op) {
		if strings.HasSuffix(op.Path, ".journal") {
			return
		}
		if operations--; operations == -1 {
			n.sim.logf("%s loses power at %v", n.name, op)
			p.end(true, func(d *simdisk.Disk) *simdisk.Disk { return d.PowerLoss(seed) })
		}
	})
}

func (s *simulation) isDamaged(n *simNode) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.damaged == n
}

// supervise restarts the nodes that have stopped.
func (s *simulation) supervise() {
	for _, n := range s.members() {
		if p := n.running(); p != nil && p.broker.Err() != nil {
			n.stop()
		}
		n.start()
	}
}

// settled returns nil once every node is up and votes, and all agree on that.
func (s *simulation) settled() error {
	s.supervise()
	staying := slices.DeleteFunc(s.members(), func(n *simNode) bool { return n.leaving.Load() })
	for _, n := range staying {
		p := n.running()
		if p == nil {
			return fmt.Errorf("node %s is down", n.name)
		}
		if err := p.broker.Cluster().Ready(); err != nil {
			return fmt.Errorf("node %s: %w", n.name, err)
		}
		if members := p.broker.Cluster().Status().Members; len(members) != len(staying) {
			return fmt.Errorf("node %s has the members %+v", n.name, members)
		}
	}
	return nil
}
