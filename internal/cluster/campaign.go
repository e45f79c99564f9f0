package cluster

import (
	"slices"

	"go.etcd.io/raft/v3"
)

// campaign spares a group the wait for an election timeout when it is plain that there is no leader: at
// start, and when the leader's connection ends. Raft asks before it raises the term, so a node that is
// mistaken disturbs nobody.
type campaign struct {
	// hurried holds for hurriedTerm only. If an election fails, Raft's own timeouts settle the next.
	hurried      bool
	hurriedTerm  uint64
	hurriedTicks int
}

func (r *replica) hurry(term uint64) { r.campaign = campaign{hurried: true, hurriedTerm: term} }

// lostTouch is called on the loop when a member's connection to this node has ended.
func (n *Node) lostTouch(id memberID) {
	for _, r := range n.replicas {
		if r.raft != nil && r.view.leader == id && !r.view.leading {
			_ = r.raft.ForgetLeader() // A follower cannot refuse.
			r.hurry(r.view.term)
		}
	}
}

// campaignEarly lets the voters take turns, beginning with another for each shard, so that they seldom
// split the vote and the leaders end up spread.
func (r *replica) campaignEarly() {
	if !r.hurried || r.view.term != r.hurriedTerm {
		return
	}
	n := r.node
	_, members := r.log.position()
	voters := slices.DeleteFunc(slices.Sorted(slices.Values(members.Voters)), func(id memberID) bool { return !n.links.reaches(id) })
	if len(voters) <= len(members.Voters)/2 {
		return
	}
	const ticksPerTurn = 2
	turn, begins := r.hurriedTicks/ticksPerTurn, r.hurriedTicks%ticksPerTurn == 0
	r.hurriedTicks++
	if begins && voters[(slices.Index(n.replicas, r)+turn)%len(voters)] == n.id.Load() && r.raft.BasicStatus().RaftState != raft.StateCandidate {
		_ = r.raft.Campaign() // Raft ignores it if it cannot stand.
	}
}
