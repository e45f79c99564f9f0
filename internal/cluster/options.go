package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"example.com/tribus/internal/cluster/peer"
)

// Options make a broker one node of a cluster.
type Options struct {
	Name string
	// Peers has the address of each node by name, this one included. A new cluster consists of exactly
	// these. Later they are only where to look first.
	Peers map[string]string
	// Network is the caller's to serve, and to close after the broker.
	Network *peer.Network

	// LogBytes is how much of the shards' logs is kept in memory once applied. SpillBytes is how much
	// more of each a leader keeps in a file for a follower that lags. Past that, it sends a snapshot.
	LogBytes, SpillBytes int64
	// Ticks, unless nil, replaces Raft's clock, so that a test can stop one node's.
	Ticks <-chan time.Time
}

// MaxMembers bounds a cluster. Every node stores everything, so more would only slow it.
const MaxMembers = 9

const (
	tick = 100 * time.Millisecond
	// A follower that hears nothing stands for election after one to two times electionTicks.
	electionTicks = 8
	// leaderlessPatience is how long work waits for an election. It outlasts one that goes well.
	leaderlessPatience = 2 * time.Second
	// silentPatience is how long work waits on a leader that is known, but does not take it.
	silentPatience = 10 * time.Second
	// resendAfter is how long a proposal or a read goes unanswered before it is sent again.
	resendAfter = 500 * time.Millisecond
	// lazyDelay is how long proposals that nobody waits for may wait for company.
	lazyDelay = 25 * time.Millisecond
)

// Errors that end a proposal or a read. Both may pass if it is tried again.
var (
	ErrUnavailable    = errors.New("the cluster has no majority within reach of this node")
	ErrOutcomeUnknown = errors.New("the broker failed, or lost touch with its cluster, before the outcome was known")
)

// ErrNotAMember matches the error of a node that its cluster has removed or refused.
var ErrNotAMember = errors.New("the cluster does not take this node")

func (o Options) withDefaults() (Options, error) {
	o.LogBytes = cmp.Or(o.LogBytes, 32<<20)
	o.SpillBytes = cmp.Or(o.SpillBytes, 256<<20)
	switch {
	case o.Peers[o.Name] == "":
		return o, fmt.Errorf("node %q is not among its own peers", o.Name)
	case len(o.Peers) > MaxMembers:
		return o, fmt.Errorf("a cluster has at most %d nodes, not %d", MaxMembers, len(o.Peers))
	}
	return o, nil
}
