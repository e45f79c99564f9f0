package broker

import (
	"context"

	"example.com/tribus/internal/cluster"
)

// In a cluster every node has every topic, and takes any command. What the broker does of its own
// accord, such as handing out messages and firing timers, only a shard's leader does. A single node
// leads everything.

// Cluster returns nil on a single node.
func (b *Broker) Cluster() *cluster.Node {
	if b.replication == nil {
		return nil
	}
	return b.replication.node
}

// Leads reports whether this node leads the topics of origin Channel and Internal, which share a shard.
func (b *Broker) Leads() bool { return b.shards[homeShard].leads() }

// Leader names the node that Leads. It is empty if there is none, and on a single node.
func (b *Broker) Leader() string { return b.shards[homeShard].leaderName() }

// Term rises with each election of the node that Leads. It never changes on a single node.
func (b *Broker) Term() uint64 { return b.shards[homeShard].appliedTerm.Load() }

// StepDown makes another node the one that Leads: the one named or, if to is empty, any.
func (b *Broker) StepDown(ctx context.Context, to string) error {
	return b.stepDown(ctx, b.shards[homeShard], to)
}

// Replicas describes the shard that Leads speaks of. It is empty on a single node.
func (b *Broker) Replicas() cluster.ShardStatus { return b.replicas(b.shards[homeShard]) }

// Leads reports whether this node leads the topic, as far as it knows.
func (t *Topic) Leads() bool { return t.shard.leads() }

// Leader is Broker.Leader for the topic.
func (t *Topic) Leader() string { return t.shard.leaderName() }

// StepDown is Broker.StepDown for the topic, and so for the others in its shard.
func (t *Topic) StepDown(ctx context.Context, to string) error {
	return t.broker.stepDown(ctx, t.shard, to)
}

// Replicas is Broker.Replicas for the topic.
func (t *Topic) Replicas() cluster.ShardStatus { return t.broker.replicas(t.shard) }

func (b *Broker) stepDown(ctx context.Context, s *shard, to string) error {
	if b.replication == nil {
		return invalid("a single node has no other to step down for")
	}
	return b.Cluster().StepDown(ctx, cluster.Shard(s.number), to)
}

func (b *Broker) replicas(s *shard) cluster.ShardStatus {
	if b.replication == nil {
		return cluster.ShardStatus{}
	}
	return b.Cluster().ShardStatus(cluster.Shard(s.number))
}

func (s *shard) leads() bool { return s.leadingTerm.Load() != 0 }

func (s *shard) leaderName() string {
	if name := s.leader.Load(); name != nil {
		return *name
	}
	return ""
}

// Refresh adds a command that changes nothing. Once the batch is done, this node has all that any node
// had committed to the topic when it was submitted. A nil topic stands for all, and for which there are.
func (b *Batch) Refresh(t *Topic) {
	slot := int32(len(b.results))
	b.results = append(b.results, Result{})
	if b.broker.replication == nil {
		return
	}
	for _, s := range b.broker.replication.shards {
		if t == nil || t.shard == s {
			b.reads = append(b.reads, read{batch: b, shard: s, slot: slot})
		}
	}
}

// Refresh is Batch.Refresh, and waits. A single node has nothing to wait for.
func (b *Broker) Refresh(t *Topic) error {
	if b.replication == nil {
		return nil
	}
	return b.commit(func(batch *Batch) { batch.Refresh(t) }).Err
}

// changeLeader starts or stops a shard's timers. Whatever ran ahead of its log begins again from there.
func (a *applier) changeLeader(l cluster.Leadership) {
	s := a.broker.shards[l.Shard]
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leader.Store(&l.Leader)
	turned := s.leadingTerm.Swap(l.Term) != l.Term
	if turned {
		s.timers.forgetNear()
		signal(a.broker.scheduler.wake)
	}
	for _, t := range s.topics {
		if turned {
			t.stopTimers()
			t.startTimers()
		}
		for _, g := range t.groups.byID {
			a.poke(g)
		}
	}
	a.settle()
	a.effects.leaderChanged = true
}
