package nodes

import (
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/cluster"
)

// Info is where a stream or a consumer lives.
type Info struct {
	Name string `json:"name,omitempty"`
	Election
}

// Election is a leader and its followers.
type Election struct {
	Leader   string    `json:"leader,omitempty"`
	Replicas []replica `json:"replicas,omitempty"`
}

type replica struct {
	Name    string        `json:"name"`
	Current bool          `json:"current"`
	Offline bool          `json:"offline,omitempty"`
	Active  time.Duration `json:"active"`
	Lag     uint64        `json:"lag,omitempty"`
	Peer    string        `json:"peer"`
	Pending bool          `json:"pending,omitempty"`
}

// Meta is the cluster as a whole.
type Meta struct {
	Info
	Peer   string `json:"peer,omitempty"`
	Size   int    `json:"cluster_size"`
	Quorum int    `json:"quorum_needed"`
}

// Describe returns nil if n is nil.
func (n *Nodes) Describe(t *broker.Topic) *Info {
	if n == nil {
		return nil
	}
	return &Info{n.Name, n.Election(t)}
}

// Meta gives the home shard's leader as the cluster's. It returns nil if n is nil.
func (n *Nodes) Meta() *Meta {
	if n == nil {
		return nil
	}
	e := electionOf(n.broker.Replicas())
	return &Meta{Info{n.Name, e}, e.Leader, n.Count(), n.Count()/2 + 1}
}

// Election describes a topic's shard.
func (n *Nodes) Election(t *broker.Topic) Election { return electionOf(t.Replicas()) }

func electionOf(s cluster.ShardStatus) Election {
	e := Election{Leader: s.Leader}
	for _, r := range s.Replicas {
		if r.Name != s.Leader {
			e.Replicas = append(e.Replicas, replica{
				Name: r.Name, Peer: r.Name, Current: r.Reachable && r.Lag == 0, Offline: !r.Reachable, Active: r.Silent, Lag: r.Lag, Pending: !r.Voter,
			})
		}
	}
	return e
}
