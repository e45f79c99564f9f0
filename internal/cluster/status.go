package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Status is the cluster as one node sees it.
type Status struct {
	Cluster, Node string
	// Members are in order of name. A name is there twice while a lost disk is being replaced.
	Members  []MemberStatus
	Shards   []ShardStatus
	Counters Counters
}

// MemberState says how far a node is part of the cluster.
type MemberState string

// The states of a member, in the order in which it passes through them.
const (
	// Invited nodes have been added, and have yet to start.
	Invited MemberState = "invited"
	// Joining nodes do not vote in every shard yet.
	Joining  MemberState = "joining"
	Voting   MemberState = "voting"
	Draining MemberState = "draining"
	Leaving  MemberState = "leaving"
)

// MemberStatus describes one node.
type MemberStatus struct {
	Name, Address string
	ID            uint64
	State         MemberState
	Reachable     bool
	// Leads counts its shards, and Lag the entries of all shards by which it is behind.
	Leads int
	Lag   uint64
}

// ShardStatus describes one shard.
type ShardStatus struct {
	Shard Shard
	// Leader is empty if there is none.
	Leader        string
	Term, Applied uint64
	// Replicas are in order of name, and include the leader's.
	Replicas []ReplicaStatus
}

// ReplicaStatus describes one node's copy of a shard.
type ReplicaStatus struct {
	Name             string
	Voter, Reachable bool
	// Lag is how many entries it has yet to apply, as of its last greeting.
	Lag uint64
	// Silent is how long ago that was, or zero for this node and one never heard.
	Silent time.Duration

	id memberID
}

// Counters count what this node has done since it started.
type Counters struct {
	Syncs uint64
	// Elections were won. Truncations cut off entries that never committed. Snapshots were installed.
	// Spills moved entries to a file, for a follower that lagged.
	Elections, Truncations, Snapshots, Spills uint64
}

// Counters returns the node's counters.
func (n *Node) Counters() Counters {
	c := &n.counters
	return Counters{c.syncs.Load(), c.elections.Load(), c.truncations.Load(), c.snapshots.Load(), c.spills.Load()}
}

// ShardStatus asks no other node.
func (n *Node) ShardStatus(shard Shard) ShardStatus {
	r := n.byShard[shard]
	at, members := r.log.position()
	n.mu.Lock()
	status := ShardStatus{Shard: shard, Leader: r.published.Leader, Term: r.view.term, Applied: at.index}
	n.mu.Unlock()
	ids := slices.Concat(members.Voters, members.Learners)
	applied, furthest := make([]uint64, len(ids)), at.index
	for i, id := range ids {
		if applied[i] = n.links.appliedBy(id, shard); id == n.id.Load() {
			applied[i] = at.index
		}
		furthest = max(furthest, applied[i])
	}
	for i, id := range ids {
		s := ReplicaStatus{Name: n.links.nameOf(id), Voter: i < len(members.Voters), Reachable: n.links.reaches(id), Lag: furthest - applied[i], id: id}
		if heardAt := n.links.contactWith(id).heardAt; !heardAt.IsZero() {
			s.Silent = time.Since(heardAt)
		}
		status.Replicas = append(status.Replicas, s)
	}
	slices.SortFunc(status.Replicas, func(a, b ReplicaStatus) int { return cmp.Compare(a.Name, b.Name) })
	return status
}

// Status asks no other node.
func (n *Node) Status() Status {
	status := Status{Cluster: n.ClusterID(), Node: n.Name(), Counters: n.Counters()}
	for _, r := range n.replicas {
		status.Shards = append(status.Shards, n.ShardStatus(r.shard))
	}
	for _, m := range n.roster.Load().Members {
		status.Members = append(status.Members, n.memberStatus(m, status.Shards))
	}
	slices.SortStableFunc(status.Members, func(a, b MemberStatus) int { return cmp.Compare(a.Name, b.Name) })
	return status
}

func (n *Node) memberStatus(m member, shards []ShardStatus) MemberStatus {
	status := MemberStatus{Name: m.Name, Address: m.Address, ID: m.ID, State: Voting, Reachable: m.ID != 0 && n.links.reaches(m.ID)}
	for _, s := range shards {
		i := slices.IndexFunc(s.Replicas, func(r ReplicaStatus) bool { return r.id == m.ID })
		if i < 0 || !s.Replicas[i].Voter {
			status.State = Joining
		} else if s.Leader == m.Name && status.Reachable {
			status.Leads++
		}
		if i >= 0 {
			status.Lag += s.Replicas[i].Lag
		}
	}
	switch {
	case m.ID == 0:
		status.State = Invited
	case m.Leaving:
		status.State = Leaving
	case m.Draining && status.State == Voting:
		status.State = Draining
	}
	return status
}

// Ready returns nil if the node has caught up since it started, votes in every shard and knows its
// leader. Otherwise it says why not.
func (n *Node) Ready() error {
	if n.id.Load() == 0 {
		n.mu.Lock()
		defer n.mu.Unlock()
		return fmt.Errorf("not in a cluster yet: %w", n.waitingFor)
	}
	if n.writer.pulse.stuck() || n.applier.pulse.stuck() {
		return errors.New("the disk is full, or does not answer")
	}
	voting := true
	for _, r := range n.replicas {
		n.mu.Lock()
		// An election that goes well is no reason to send clients elsewhere.
		leaderless := r.leaderlessTicks >= int(leaderlessPatience/tick)
		n.mu.Unlock()
		if leaderless || n.ctx.Err() != nil {
			return ErrUnavailable
		}
		_, members := r.log.position()
		voting = voting && slices.Contains(members.Voters, n.id.Load())
	}
	if !voting || !n.caughtUp.Load() {
		return errors.New("catching up with the cluster")
	}
	return nil
}
