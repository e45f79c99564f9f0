package broker

// Lease returns how often a message in flight has been delivered, and when it may be again, in Unix
// nanoseconds. Both are zero if it awaits no answer. A first delivery counts once it is journaled.
func (g *Group) Lease(seq Seq) (attempts int, deadline int64) {
	g.topic.shard.mu.Lock()
	defer g.topic.shard.mu.Unlock()
	if l := g.leases.find(seq); l != nil && l.attempts > 0 {
		return int(l.attempts), l.deadline
	}
	return 0, 0
}

// Finished reports whether the group will not hand out a message again, having been past it.
func (g *Group) Finished(seq Seq) bool {
	g.topic.shard.mu.Lock()
	defer g.topic.shard.mu.Unlock()
	return seq < g.next && g.leases.find(seq) == nil
}
