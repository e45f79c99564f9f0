package cluster

import (
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
)

// stewardship is what a leader keeps while it brings its group into line with the roster. The loop owns it.
type stewardship struct {
	// These are ticks: of the election, and of a change of members that is not applied yet, or zero.
	since, changeAt int
	// A follower has caught up if it has what was committed a tick ago.
	recentCommit uint64
	caughtUp     []memberID
	// unserved counts the ticks for which each follower has been offered a snapshot, and not fetched it.
	unserved map[memberID]int
}

// settleTicks is the pause between two moves of leaders, and before a change is proposed again.
const settleTicks = 10

func (r *replica) steward() {
	n := r.node
	r.caughtUp = r.caughtUp[:0]
	var offered []memberID
	r.raft.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		if p.State == tracker.StateSnapshot {
			offered = append(offered, id)
		} else if p.Match >= max(r.recentCommit, 1) && id != n.id.Load() && n.links.reaches(id) {
			r.caughtUp = append(r.caughtUp, id)
		}
	})
	r.recentCommit = r.commit
	r.watchOffers(offered)
	if !n.wantsToLead(n.id.Load()) {
		if to, _ := r.successor(); to != 0 {
			r.moveLeadership(to)
			return
		}
	}
	if r.changeAt != 0 && n.loop.ticks-r.changeAt < settleTicks {
		return
	}
	if kind, id := r.nextChange(); id != 0 {
		r.changeAt = n.loop.ticks
		_ = r.raft.ProposeConfChange(&raftpb.ConfChange{Type: &kind, NodeId: &id}) // It is tried until it is applied.
	}
}

// nextChange returns an id of zero if the group is as it should be, or must wait.
func (r *replica) nextChange() (raftpb.ConfChangeType, memberID) {
	n := r.node
	roster := n.roster.Load()
	at, members := r.log.position()
	// The others' votes can elect a node before its own is synced. After a crash it could lead the same
	// term again, and put another entry in this one's place.
	if at.term != r.view.term {
		return 0, 0
	}
	for _, id := range slices.Concat(members.Learners, members.Voters) {
		remove := &raftpb.ConfChange{Type: raftpb.ConfChangeRemoveNode.Enum(), NodeId: &id}
		if roster.unwanted(id) && id != n.id.Load() && n.reachesMajority(members.after(remove).Voters) {
			return raftpb.ConfChangeRemoveNode, id
		}
	}
	for _, m := range roster.Members {
		switch {
		case m.ID == 0 || m.Leaving:
		case !members.has(m.ID):
			return raftpb.ConfChangeAddLearnerNode, m.ID
		case slices.Contains(members.Learners, m.ID) && slices.Contains(r.caughtUp, m.ID):
			return raftpb.ConfChangeAddNode, m.ID
		}
	}
	return 0, 0
}

func (n *Node) reachesMajority(voters []memberID) bool {
	reached := 0
	for _, id := range voters {
		if n.links.reaches(id) {
			reached++
		}
	}
	return reached > len(voters)/2
}

func (n *Node) wantsToLead(id memberID) bool {
	m := n.roster.Load().byID(id)
	unwilling := n.links.contactWith(id).unwilling || id == n.id.Load() && n.unwilling()
	return m != nil && !m.Draining && !m.Leaving && !unwilling
}

// successor returns the fit voter that leads least, and how many shards that is. Its id is zero if
// there is none.
func (r *replica) successor() (best memberID, leads int) {
	n := r.node
	_, members := r.log.position()
	for _, id := range r.caughtUp {
		if count := n.countLed(id); slices.Contains(members.Voters, id) && n.wantsToLead(id) && (best == 0 || count < leads) {
			best, leads = id, count
		}
	}
	return best, leads
}

// countLed includes the shards that this node is handing to the member.
func (n *Node) countLed(id memberID) (count int) {
	for _, r := range n.replicas {
		if r.view.leader == id || r.view.leading && r.raft.BasicStatus().LeadTransferee == id {
			count++
		}
	}
	return count
}

func (r *replica) moveLeadership(to memberID) {
	if r.raft.BasicStatus().LeadTransferee == 0 {
		r.raft.TransferLeader(to)
	}
}

// balance hands one shard over if this node leads two more than another. It takes the one led longest,
// and so does not undo a step-down.
func (n *Node) balance() {
	if n.loop.ticks%settleTicks != 0 || n.id.Load() == 0 {
		return
	}
	var oldest *replica
	var to memberID
	own := n.countLed(n.id.Load())
	for _, r := range n.replicas {
		if !r.view.leading || n.loop.ticks-r.since < settleTicks || len(r.unserved) > 0 || oldest != nil && r.since >= oldest.since {
			continue
		}
		if id, leads := r.successor(); id != 0 && own >= leads+2 {
			oldest, to = r, id
		}
	}
	if oldest != nil {
		oldest.moveLeadership(to)
	}
}
