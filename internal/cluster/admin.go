package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/tribus/internal/cluster/peer"
)

// Refusals of an operator's request.
var (
	ErrNoSuchNode = errors.New("the cluster has no such node")
	// ErrRefused matches any other, whose text says why.
	ErrRefused = errors.New("refused")
)

func refuse(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrRefused, fmt.Sprintf(format, args...))
}

// Add lets a new node join. It gets its copy of the data, and then its vote, once it has been started.
func (n *Node) Add(ctx context.Context, name, address string) error {
	if _, err := peer.ParseAddress(address); err != nil || peer.CheckName(name) != nil {
		return refuse("%v", errors.Join(peer.CheckName(name), err))
	}
	return n.changeRoster(ctx, func(r *roster) error {
		switch m := r.staying(name); {
		case m != nil && m.Address == address:
			return errNoChange
		case m != nil:
			return refuse("the cluster has a node %q already, at %s", name, m.Address)
		case len(stayers(r)) >= MaxMembers:
			return refuse("a cluster has at most %d nodes", MaxMembers)
		}
		r.Members = append(r.Members, member{Name: name, Address: address})
		return nil
	})
}

func stayers(r *roster) []member {
	return slices.DeleteFunc(slices.Clone(r.Members), func(m member) bool { return m.Leaving })
}

// Remove begins to take a node out. It is gone once Status no longer lists it, and stops if it is running.
func (n *Node) Remove(ctx context.Context, name string) error {
	return n.changeRoster(ctx, func(r *roster) error {
		m := r.staying(name)
		switch {
		case m == nil && r.find(func(m *member) bool { return m.Name == name }) != nil:
			return errNoChange
		case m == nil:
			return fmt.Errorf("%w: %q", ErrNoSuchNode, name)
		case m.ID == 0:
			r.Members = slices.DeleteFunc(r.Members, func(m member) bool { return m.Name == name && m.ID == 0 })
			return nil
		}
		m.Leaving = true
		var rest []memberID
		for _, other := range stayers(r) {
			if other.ID != 0 {
				rest = append(rest, other.ID)
			}
		}
		if !n.reachesMajority(rest) {
			return refuse("without node %q, no majority of the nodes would be running", name)
		}
		return needLeader(r)
	})
}

// Drain makes a node give up the shards that it leads, and take none, until it is called with false.
func (n *Node) Drain(ctx context.Context, name string, draining bool) error {
	return n.changeRoster(ctx, func(r *roster) error {
		m := r.staying(name)
		if m == nil {
			return fmt.Errorf("%w: %q", ErrNoSuchNode, name)
		}
		if m.Draining = draining; !draining {
			return nil
		}
		return needLeader(r)
	})
}

func needLeader(r *roster) error {
	if !slices.ContainsFunc(stayers(r), func(m member) bool { return m.ID != 0 && !m.Draining }) {
		return refuse("no node would be left to lead")
	}
	return nil
}

// pollDelay is the pause between two looks at leaders that are moving.
const pollDelay = 10 * time.Millisecond

// HandOver gives away the shards that this node leads, before a stop. It returns at once if no other
// node can take them, and gives up after a few seconds.
func (n *Node) HandOver(ctx context.Context) error {
	n.handingOver.Store(true)
	ctx, cancel := context.WithTimeout(ctx, deadAfter)
	defer cancel()
	unsettled := func(r *replica) bool {
		_, members := r.log.position()
		leader := n.ShardStatus(r.shard).Leader
		return (leader == n.Name() || leader == "") && n.reachesMajority(members.Voters) &&
			slices.ContainsFunc(members.Voters, func(id memberID) bool { return n.links.reaches(id) && n.wantsToLead(id) })
	}
	for n.ctx.Err() == nil && slices.ContainsFunc(n.replicas, unsettled) {
		if !sleep(ctx, pollDelay) {
			return fmt.Errorf("hand the shards over: %w", ctx.Err())
		}
	}
	return nil
}

// StepDown moves a shard's leadership to a node or, if to is empty, to any other. It returns once that
// node leads.
func (n *Node) StepDown(ctx context.Context, shard Shard, to string) error {
	r := n.byShard[shard]
	if err := n.refresh(ctx, []*replica{r}); err != nil {
		return err
	}
	status := n.ShardStatus(shard)
	slices.SortStableFunc(status.Replicas, func(a, b ReplicaStatus) int { return int(a.Lag) - int(b.Lag) })
	i := slices.IndexFunc(status.Replicas, func(s ReplicaStatus) bool {
		return s.Voter && s.Reachable && n.wantsToLead(s.id) && (s.Name == to || to == "" && s.Name != status.Leader)
	})
	if i < 0 {
		return refuse("no such node is fit to lead")
	}
	successor := status.Replicas[i]
	ctx, cancel := context.WithTimeout(ctx, deadAfter)
	defer cancel()
	for polls := 0; n.ShardStatus(shard).Leader != successor.Name; polls++ {
		if polls%int(resendAfter/pollDelay) == 0 {
			n.loop.do(func() { r.raft.TransferLeader(successor.id) })
		}
		if !sleep(ctx, pollDelay) {
			return ErrUnavailable
		}
	}
	return nil
}
