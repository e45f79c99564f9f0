// Package cluster replicates a broker's shards. Each shard is a group of etcd's Raft, every node has a
// replica of each, and all of them share the node's journal, and so one sync.
//
// Four goroutines do the work. The loop owns the Raft groups and never waits for the journal or the
// network (loop.go). The writer syncs what they append (writer.go). The applier hands what has
// committed to the [Machine] (applier.go). The registrar joins the cluster and tends its roster
// (join.go, registrar.go). A link to each other node carries their messages (link.go).
//
// Invariants:
//  1. No vote, and no acknowledgement of an entry, leaves a node before the sync that covers it.
//  2. An entry is applied only once it is committed and in this node's own journal.
//  3. A node's proposals to one shard are applied in order, each at most once (proposals.go).
//  4. A member id belongs to one disk. A node that has lost any of its data returns under a new id, and
//     votes in a shard only once it has caught up there.
//  5. No shard pins the journal: a checkpoint copies forward what it does not cover (Carry).
package cluster
