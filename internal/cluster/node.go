package cluster

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/cluster/peer"
	"example.com/tribus/internal/store/journal"
	"example.com/tribus/internal/turn"
)

// A Node is this process's part in a cluster. Any goroutine may use it.
type Node struct {
	options Options
	logger  *slog.Logger
	file    identityFile
	journal *journal.Journal
	machine Machine
	// hasData means that the machine was not empty at start.
	hasData bool
	// replicas are in order of shard.
	replicas []*replica
	byShard  map[Shard]*replica
	boot     boot

	loop     loop
	writer   writer
	applier  applier
	links    links
	counters counters

	// id is zero until the node is a member.
	id          atomic.Uint64
	roster      atomic.Pointer[roster]
	caughtUp    atomic.Bool
	handingOver atomic.Bool

	// identityTurn is held while the identity file is written.
	identityTurn turn.Lock

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex // guards the fields below, and each replica's requests and view
	identity identity
	// waitingFor is why the node is not a member yet.
	waitingFor error
	stopped    bool
	answers    []Answer
	lazyArmed  bool
	lazy       *time.Timer
}

type counters struct {
	syncs, elections, truncations, snapshots, spills atomic.Uint64
}

func newNode(o Options, file identityFile, j *journal.Journal, m Machine, logger *slog.Logger) *Node {
	n := &Node{
		options: o, logger: logger, file: file, journal: j, machine: m, byShard: map[Shard]*replica{},
	}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.loop.node, n.loop.wake = n, make(chan struct{}, 1)
	n.writer.node, n.writer.wake = n, make(chan struct{}, 1)
	n.applier.node, n.applier.wake = n, make(chan struct{}, 1)
	n.links.node = n
	n.roster.Store(new(roster))
	n.lazy = time.AfterFunc(time.Hour, func() { signal(n.loop.wake) })
	n.lazy.Stop()
	return n
}

func (n *Node) addReplica(shard Shard, l *shardLog) {
	r := &replica{node: n, shard: shard, log: l}
	n.replicas, n.byShard[shard] = append(n.replicas, r), r
}

// Replay applies what the journal shows to be committed.
func (n *Node) Replay() error {
	if err := n.changeIdentity(func(id *identity) {
		id.Boots = id.Boots.next()
		n.boot = id.Boots.last()
	}); err != nil {
		return err
	}
	return n.openLogs(n.identity.admission)
}

// Start sets the node going, after Replay. It waits for no other node. Stop must follow.
func (n *Node) Start() {
	if admitted := n.identity.admission; admitted.ID != 0 {
		n.becomeMember(admitted)
	} else {
		n.waitingFor = errLookingForPeers
		n.links.refresh()
	}
	network := n.options.Network
	network.Handle(linkService, n.guard(n.links.receive))
	network.Handle(snapshotService, n.guard(n.sendSnapshot))
	network.HandleCalls(joinService, n.answerJoin)
	network.SetGate(gate{n})
	for _, run := range []func(){n.loop.run, n.writer.run, n.applier.run, n.runRegistrar} {
		n.spawn(run)
	}
}

// openLogs brings the machine and the logs into line. No Raft group may be running.
func (n *Node) openLogs(admitted admission) error {
	n.applier.turn.Lock()
	defer n.applier.turn.Unlock()
	for _, r := range n.replicas {
		if err := n.applier.found(r, admitted); err != nil {
			return err
		}
	}
	if err := n.writer.settleLogs(); err != nil {
		return err
	}
	return n.applier.replay()
}

func (n *Node) becomeMember(admitted admission) {
	n.adoptRoster(admitted.Roster)
	n.loop.do(func() {
		for _, r := range n.replicas {
			r.startRaft(admitted.ID)
		}
	})
	n.id.Store(admitted.ID)
	n.links.refresh()
}

func (n *Node) changeIdentity(change func(*identity)) error {
	n.identityTurn.Lock()
	defer n.identityTurn.Unlock()
	id := n.currentIdentity()
	change(&id)
	if err := n.file.write(&id); err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.identity = id
	return nil
}

func (n *Node) currentIdentity() identity {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.identity
}

// enter counts the caller among those that Stop waits for, unless it is too late.
func (n *Node) enter() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.stopped {
		n.running.Add(1)
	}
	return !n.stopped
}

func (n *Node) spawn(run func()) {
	if n.enter() {
		go func() {
			defer n.running.Done()
			run()
		}()
	}
}

// guard makes Stop end a handler's connection, and wait for it.
func (n *Node) guard(handle func(string, net.Conn)) func(string, net.Conn) {
	return func(from string, conn net.Conn) {
		if n.enter() {
			defer n.running.Done()
			defer context.AfterFunc(n.ctx, func() { _ = conn.Close() })()
			handle(from, conn)
		}
	}
}

// fail takes the node out of its cluster at once, so that the others go on without it.
func (n *Node) fail(err error) {
	if n.ctx.Err() == nil {
		n.machine.Fail(err)
	}
	n.Abort()
}

// Abort ends the node's work, and every request, without waiting.
func (n *Node) Abort() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.stopped = true
	n.lazy.Stop()
	n.cancel()
}

// Stop is Abort, and waits. Pin and Carry still work after it.
func (n *Node) Stop() {
	n.Abort()
	n.running.Wait()
	for _, r := range n.replicas {
		r.log.mu.Lock()
		if term, _ := r.log.term(r.log.firstInMemory() - 1); len(r.log.spill.places) > 0 {
			r.log.base = point{r.log.firstInMemory() - 1, term}
		}
		r.log.spill.discard()
		r.log.mu.Unlock()
	}
}

// Name returns the node's name.
func (n *Node) Name() string { return n.options.Name }

// ClusterID names the cluster for all its life. It is empty until the node has joined.
func (n *Node) ClusterID() string { return n.currentIdentity().Cluster }

// Network returns the node's connections to the others.
func (n *Node) Network() *peer.Network { return n.options.Network }

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
