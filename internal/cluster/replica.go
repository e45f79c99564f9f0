package cluster

import (
	"math"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
	"google.golang.org/protobuf/proto"

	"example.com/tribus/internal/store/disk"
)

const (
	maxMessageBytes  = 1 << 20
	maxInFlightBytes = 16 << 20
	// maxApplyingBytes is how much the applier is given at a time.
	maxApplyingBytes = 8 << 20
	// maxBacklogBytes is how far the writer, or the applier of one shard, may fall behind before the
	// node takes no more entries.
	maxBacklogBytes = 64 << 20
)

// A replica is this node's member of one shard's Raft group.
type replica struct {
	node  *Node
	shard Shard
	log   *shardLog

	// The writer's turn guards these: the latest hard state, and the one in the journal.
	hard, journaled hardState

	// The loop owns these. raft is nil until the node is a member.
	raft   *raft.RawNode
	commit uint64
	// restored is the index of the last snapshot that Raft has taken in.
	restored  uint64
	forwarded map[uint64]uint64
	campaign
	stewardship
	transfers

	// The node's mutex guards these. Only the loop changes view.
	view view
	requests
	// appliedTerm is the term of the last entry given to the machine, and ledTerm the last in which this
	// node was leader.
	appliedTerm, ledTerm uint64
	published            Leadership
}

// view is what Raft last said of its group.
type view struct {
	leader  memberID
	term    uint64
	leading bool
}

func (r *replica) startRaft(id memberID) {
	n := r.node
	at, _ := r.log.position()
	node, err := raft.NewRawNode(&raft.Config{
		ID: id, Storage: r.log, Applied: at.index, Logger: raftLogger{n.logger, r.shard},
		HeartbeatTick: 1, ElectionTick: electionTicks, CheckQuorum: true, PreVote: true,
		AsyncStorageWrites: true, DisableProposalForwarding: true, StepDownOnRemoval: true,
		MaxSizePerMsg: maxMessageBytes, MaxCommittedSizePerReady: maxApplyingBytes,
		MaxInflightMsgs: 1024, MaxInflightBytes: maxInFlightBytes,
	})
	if err != nil {
		n.fail(err)
		return
	}
	status := node.BasicStatus()
	r.raft, r.commit = node, status.GetCommit()
	r.hurry(status.GetTerm())
	n.mu.Lock()
	defer n.mu.Unlock()
	r.view.term, r.leaderlessTicks = status.GetTerm(), 0
}

func (r *replica) step(m *raftpb.Message) {
	switch m.GetType() {
	case raftpb.MsgSnap:
		r.offered(m)
		return
	case raftpb.MsgApp:
		// The leader will send it again.
		if r.fetching != nil || r.congested() {
			return
		}
	case raftpb.MsgVoteResp:
		// A leader would apply entries under the snapshot that is being installed.
		if r.fetching != nil {
			return
		}
	case raftpb.MsgHeartbeat:
		if m.GetTerm() >= r.view.term && m.GetCommit() > r.log.lastIndex() {
			r.node.fail(&disk.CorruptError{File: r.node.file.dir, Reason: "the node lacks entries that it has acknowledged: its data is damaged, or is an old copy"})
			return
		}
		if r.fetching != nil {
			m.Commit = nil
		}
	case raftpb.MsgStorageApplyResp:
		r.applyChanges(m.Entries)
	}
	_ = r.raft.Step(m) // It refuses only messages from those who have left the group.
}

func (r *replica) congested() bool {
	// Entries that are not committed must keep coming, or none ever would be.
	at, _ := r.log.position()
	return r.node.writer.behind() || r.commit > at.index && r.logIsFull()
}

func (r *replica) logIsFull() bool {
	return r.log.memoryBytes() > r.node.options.LogBytes+maxBacklogBytes
}

// applyChanges tells Raft of the changes of members that the machine has applied.
func (r *replica) applyChanges(entries []*raftpb.Entry) {
	for _, e := range entries {
		if change := changeIn(e); change != nil && e.GetIndex() > r.restored {
			r.raft.ApplyConfChange(change)
			r.changeAt = 0
		}
	}
}

// changeIn returns nil unless the entry is a change of members.
func changeIn(e *raftpb.Entry) *raftpb.ConfChange {
	if e.GetType() != raftpb.EntryConfChange {
		return nil
	}
	change := new(raftpb.ConfChange)
	if err := proto.Unmarshal(e.Data, change); err != nil {
		panic(err) // It has passed a checksum.
	}
	return change
}

// observe notes what a Ready says of the group, before its messages go on their way.
func (r *replica) observe(ready *raft.Ready) {
	n, now := r.node, r.view
	if !raft.IsEmptyHardState(ready.HardState) {
		now.term, r.commit = ready.GetTerm(), ready.GetCommit()
	}
	if ready.SoftState != nil {
		now.leader, now.leading = ready.Lead, ready.RaftState == raft.StateLeader
	}
	if !raft.IsEmptySnap(ready.Snapshot) {
		r.restored = ready.Snapshot.GetMetadata().GetIndex()
	}
	if now == r.view && len(ready.ReadStates) == 0 {
		return
	}
	if now.term != r.view.term {
		r.forwarded = nil
		r.stopFetching()
	}
	if now.leading && !r.view.leading {
		r.stewardship = stewardship{since: n.loop.ticks}
		n.counters.elections.Add(1)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if now != r.view {
		r.view = now
		if now.leading {
			r.ledTerm = now.term
		}
		r.leaderChanged()
	}
	for _, state := range ready.ReadStates {
		r.readConfirmed(state)
	}
	signal(n.applier.wake)
}

func (r *replica) tick() {
	r.tickRequests()
	if r.raft == nil {
		return
	}
	r.raft.Tick()
	switch {
	case r.view.leading:
		r.steward()
	case r.view.leader == 0:
		r.campaignEarly()
	case r.node.links.contactWith(r.view.leader).clogged():
		// The leader's heartbeats are behind the bytes that are arriving. This one confirms no read.
		_ = r.raft.Step(&raftpb.Message{Type: raftpb.MsgHeartbeat.Enum(), From: new(r.view.leader), Term: new(r.view.term)})
	}
}

// absentPatience is how long a leader keeps entries for a follower that it does not hear from.
const absentPatience = 5 * time.Minute

// appliedEverywhere returns an index through which no member will ask for an entry again.
func (r *replica) appliedEverywhere() uint64 {
	through := r.raft.BasicStatus().Applied
	r.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		if id != r.node.id.Load() {
			through = min(through, r.node.links.appliedBy(id, r.shard))
		}
		// Raft goes back to what a follower has confirmed, whatever else is known of it.
		if r.view.leading {
			through = min(through, p.Match)
		}
	})
	return through
}

func (r *replica) trimLog(keepBytes int64) {
	if r.raft == nil || r.log.isWithin(0) {
		return
	}
	if everywhere := r.appliedEverywhere(); everywhere >= r.log.firstIndex() {
		r.log.forgetThrough(everywhere)
	}
	if r.log.isWithin(keepBytes) {
		return
	}
	needed := uint64(math.MaxUint64)
	if r.view.leading {
		first := r.log.firstIndex()
		r.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
			// Raft does not know how far the follower has come just after an election, or an install.
			has := max(p.Match, r.node.links.appliedBy(id, r.shard))
			if has+1 < first {
				has = p.PendingSnapshot
			}
			if has+1 >= first && r.node.links.heardWithin(id, absentPatience) {
				needed = min(needed, has)
			}
		})
	}
	if r.log.trim(r.raft.BasicStatus().Applied, needed, keepBytes) {
		r.node.counters.spills.Add(1)
	}
}
