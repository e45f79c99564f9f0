package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// runRegistrar makes the node a member, and then does the part of staying one that waits for others.
func (n *Node) runRegistrar() {
	if n.id.Load() == 0 {
		if err := n.join(); err != nil {
			n.fail(err)
			return
		}
	}
	for pause := time.Duration(0); sleep(n.ctx, pause); {
		if err := n.refusal(); err != nil {
			n.fail(err)
		} else if n.roster.Load().dismissed(n.id.Load()) {
			n.fail(fmt.Errorf("%w: it has been removed", ErrNotAMember))
		}
		// Whatever fails here is tried again.
		if !n.caughtUp.Load() && n.announce() == nil && n.refresh(n.ctx, n.replicas) == nil {
			n.caughtUp.Store(true)
			n.reportStrangers()
		}
		if n.caughtUp.Load() {
			_ = n.dismissLeavers()
		}
		pause = resendAfter
	}
}

// reportStrangers is the only sign that a node has the data of another cluster, if that had no other node.
func (n *Node) reportStrangers() {
	for name := range n.options.Peers {
		if n.roster.Load().staying(name) == nil {
			n.logger.Warn("a peer is not in the cluster that this node's data belongs to, and is ignored", "peer", name, "cluster", n.ClusterID())
		}
	}
}

// announce records this start, so that a copy of the directory from before it is known for one.
func (n *Node) announce() error {
	return n.changeRoster(n.ctx, func(r *roster) error {
		m := r.byID(n.id.Load())
		if m == nil || m.Boot == n.boot {
			return errNoChange
		}
		m.Boot = n.boot
		m.moveTo(n.options.Peers[n.Name()])
		return nil
	})
}

// dismissLeavers forgets the members that no shard has any longer. Until then they must be let in,
// since a shard may need their vote to remove them.
func (n *Node) dismissLeavers() error {
	gone := func(m member) bool {
		return m.Leaving && !slices.ContainsFunc(n.replicas, func(r *replica) bool {
			_, members := r.log.position()
			return members.has(m.ID)
		})
	}
	if !slices.ContainsFunc(n.roster.Load().Members, gone) || n.ShardStatus(0).Leader != n.Name() {
		return nil
	}
	if err := n.refresh(n.ctx, n.replicas); err != nil {
		return err
	}
	return n.changeRoster(n.ctx, func(r *roster) error {
		r.Members = slices.DeleteFunc(r.Members, gone)
		return nil
	})
}

// ownTicket is that of a request which this package makes. It has room for each answer.
type ownTicket chan error

func (n *Node) await(ctx context.Context, requests ...Request) error {
	ticket := make(ownTicket, len(requests))
	for i := range requests {
		requests[i].Ticket = ticket
	}
	if !n.Submit(false, requests...) {
		return ErrUnavailable
	}
	for range requests {
		select {
		case err := <-ticket:
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (n *Node) refresh(ctx context.Context, replicas []*replica) error {
	var reads []Request
	for _, r := range replicas {
		reads = append(reads, Request{Shard: r.shard})
	}
	return n.await(ctx, reads...)
}

var (
	errRosterMoved = errors.New("the roster has changed meanwhile")
	// errNoChange is how a change says that the roster is as it should be.
	errNoChange = errors.New("there is nothing to change")
)

// changeRoster calls change with a copy of the latest roster, until the result commits in its place.
func (n *Node) changeRoster(ctx context.Context, change func(*roster) error) error {
	for {
		if err := n.refresh(ctx, n.replicas[:1]); err != nil {
			return err
		}
		_, members := n.replicas[0].log.position()
		next := *members.Roster
		next.Version, next.Members = next.Version+1, slices.Clone(next.Members)
		if err := change(&next); errors.Is(err, errNoChange) {
			return nil
		} else if err != nil {
			return err
		}
		if err := n.await(ctx, Request{Data: append(make([]byte, TimeBytes), mustJSON(next)...)}); !errors.Is(err, errRosterMoved) {
			return err
		}
	}
}
