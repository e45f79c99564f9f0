package cluster

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"example.com/tribus/internal/cluster/peer"
	"example.com/tribus/internal/store/varint"
)

// Raft's snapshot message is only an offer. The follower freezes its shard, fetches a checkpoint from
// the leader and installs it, and only then lets Raft see a snapshot, of the position that it now has.
// So neither the writer nor another shard waits for it, and a crash at any point leaves a whole state.
const (
	snapshotService = "snapshot"
	// snapshotPatience is how long either end waits for the other, which may be taking a checkpoint.
	snapshotPatience = time.Minute
)

// transfers are a shard's snapshots under way.
type transfers struct {
	// fetching ends the fetch, and is nil if there is none. The loop owns it.
	fetching context.CancelFunc
	// sending counts those to each node. The node's mutex guards it.
	sending map[string]int
}

// offered handles a leader's offer.
func (r *replica) offered(m *raftpb.Message) {
	status := r.raft.BasicStatus()
	at, _ := r.log.position()
	switch {
	case m.GetTerm() != status.GetTerm() || r.fetching != nil:
	case at.index > status.GetCommit():
		// It came from a leader of this term or an earlier one, so this leader has it too.
		m.Snapshot = r.log.snapshot()
		_ = r.raft.Step(m)
		r.node.loop.takeReady(r) // No older change of members may come in between.
	case snapshotPoint(m).index <= status.GetCommit():
		_ = r.raft.Step(m) // Raft says how far it has come.
	case status.Applied == status.GetCommit():
		var ctx context.Context
		ctx, r.fetching = context.WithCancel(r.node.ctx)
		r.node.spawn(func() { r.fetch(ctx, m) })
	}
}

func (r *replica) stopFetching() {
	if r.fetching != nil {
		r.fetching()
	}
}

func (r *replica) fetch(ctx context.Context, offer *raftpb.Message) {
	n := r.node
	from := n.links.nameOf(offer.GetFrom())
	n.logger.Info("fetching a snapshot", "shard", r.shard, "from", from)
	err := r.install(ctx, from, offer.GetTerm())
	if err != nil && ctx.Err() == nil {
		n.logger.Warn("cannot fetch a snapshot; the leader will offer another", "shard", r.shard, "from", from, "error", err)
	}
	n.loop.do(func() {
		r.stopFetching()
		if r.fetching = nil; err == nil {
			r.offered(offer)
		}
	})
}

func (r *replica) install(ctx context.Context, from string, term uint64) error {
	n := r.node
	conn, err := n.options.Network.Dial(ctx, from, snapshotService)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := peer.WriteFrame(patient{conn}, varint.AppendAll(nil, uint64(r.shard), term)); err != nil {
		return err
	}
	position, err := n.machine.InstallSnapshot(r.shard, patient{conn})
	if err != nil {
		return err
	}
	members, err := parseMembership(position.Members)
	if err != nil {
		n.fail(err)
		return err
	}
	r.advance(progress{point{position.Index, position.Term}, members})
	n.counters.snapshots.Add(1)
	n.mu.Lock()
	defer n.mu.Unlock()
	// Whatever was sent may be in the snapshot.
	r.dropProposals(func(_ *proposal, sent bool) bool { return sent })
	r.appliedTerm = position.Term
	signal(n.applier.wake)
	return nil
}

var errNotLeading = errors.New("this node no longer leads the shard")

func (n *Node) sendSnapshot(to string, conn net.Conn) {
	request, err := peer.ReadFrame(patient{conn}, 64)
	in := varint.NewReader(request)
	r, term := n.byShard[Shard(in.Uint())], in.Uint()
	if err != nil || in.Err() != nil || r == nil {
		return
	}
	r.countSending(to, 1)
	defer r.countSending(to, -1)
	// The follower relies on the checkpoint having nothing from a later term.
	approve := func() error {
		n.mu.Lock()
		defer n.mu.Unlock()
		if !r.view.leading || r.view.term != term {
			return errNotLeading
		}
		return nil
	}
	if err := n.machine.SendSnapshot(r.shard, approve, patient{conn}); err == nil {
		// The follower hangs up once it has installed it. Another offer before then would move the start
		// of the entries that are kept for it.
		_, _ = patient{conn}.Read(make([]byte, 1))
	} else if n.ctx.Err() == nil {
		n.logger.Warn("cannot send a snapshot", "shard", r.shard, "to", to, "error", err)
	}
}

func (r *replica) countSending(to string, change int) {
	r.node.mu.Lock()
	defer r.node.mu.Unlock()
	if r.sending == nil {
		r.sending = map[string]int{}
	}
	if r.sending[to] += change; r.sending[to] == 0 {
		delete(r.sending, to)
	}
}

// watchOffers has Raft try again with a follower that is not fetching what it was offered.
func (r *replica) watchOffers(offered []memberID) {
	maps.DeleteFunc(r.unserved, func(id memberID, _ int) bool { return !slices.Contains(offered, id) })
	for _, id := range offered {
		if r.unserved == nil {
			r.unserved = map[memberID]int{}
		}
		name := r.node.links.nameOf(id)
		r.node.mu.Lock()
		served := r.sending[name] > 0
		r.node.mu.Unlock()
		if r.unserved[id]++; served {
			r.unserved[id] = 0
		} else if r.unserved[id] >= resendTicks {
			r.unserved[id] = 0
			r.raft.ReportSnapshot(id, raft.SnapshotFailure)
		}
	}
}

// patient fails a read or write that takes longer than snapshotPatience.
type patient struct{ conn net.Conn }

func (p patient) Read(b []byte) (int, error) {
	_ = p.conn.SetReadDeadline(time.Now().Add(snapshotPatience)) // If the connection is broken, the read says so.
	return p.conn.Read(b)
}

func (p patient) Write(b []byte) (int, error) {
	_ = p.conn.SetWriteDeadline(time.Now().Add(snapshotPatience))
	return p.conn.Write(b)
}
