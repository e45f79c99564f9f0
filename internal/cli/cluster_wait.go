package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"example.com/tribus/internal/admin"
	"example.com/tribus/internal/cluster"
)

const clusterPollInterval = 100 * time.Millisecond

// A condition says what a cluster has yet to do, or "" once it holds.
type condition func(*admin.ClusterStatus) string

// awaitCluster polls until the condition holds, and prints each step on the way.
// It outlasts a restart of the server. A timeout of 0 is none.
func awaitCluster(command *cobra.Command, client *admin.Client, timeout time.Duration, pending condition) (*admin.ClusterStatus, error) {
	ctx := command.Context()
	if timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	last := "the server has not answered"
	for {
		status, err := client.Cluster(ctx)
		var now string
		switch {
		case err == nil:
			if now = pending(status); now == "" {
				return status, nil
			}
		case ctx.Err() != nil:
			return nil, fmt.Errorf("gave up after %v: %s", timeout, last)
		case errors.Is(err, admin.ErrUnreachable), errors.Is(err, admin.ErrNoAnswer):
			now = err.Error()
		default:
			return nil, err
		}
		if now != last {
			last = now
			command.PrintErrf("Waiting: %s\n", printable(now))
		}
		select {
		case <-time.After(clusterPollInterval):
		case <-ctx.Done():
		}
	}
}

// untilHealthy holds when any one node could stop at no more risk than usual.
func untilHealthy(s *admin.ClusterStatus) string {
	if !s.Ready {
		return s.Problem
	}
	for _, node := range s.Nodes {
		if pending := untilJoined(s, node.Name); pending != "" {
			return pending
		}
	}
	return ""
}

func untilJoined(s *admin.ClusterStatus, name string) string {
	switch node, shards := s.Find(name), len(s.Shards); {
	case node == nil:
		return "node " + name + " is not a member"
	case node.State == cluster.Leaving:
		return "node " + name + " is being removed or replaced"
	case node.State == cluster.Invited:
		return fmt.Sprintf("node %s has yet to start at %s", name, node.Address)
	case !node.Reachable:
		return fmt.Sprintf("node %s does not answer at %s", name, node.Address)
	case node.Current < shards:
		return fmt.Sprintf("node %s has caught up on %d of %d shards", name, node.Current, shards)
	}
	return ""
}

func untilDrained(s *admin.ClusterStatus, name string) string {
	if node := s.Find(name); node != nil && node.Leads > 0 {
		return fmt.Sprintf("node %s leads %d of %d shards", name, node.Leads, len(s.Shards))
	}
	for _, shard := range s.Shards {
		if shard.Leader == "" || shard.Leader == name {
			return "a shard is between leaders"
		}
	}
	return ""
}
