package broker

import (
	"slices"

	"example.com/tribus/internal/store/varint"
	"example.com/tribus/internal/subject"
)

// claim is a topic's hold on its name and subjects, and its place. It is stored as JSON.
//
// A topic is made in two steps, the claim and then the topic in its own shard, and ended in the
// opposite order. See claims.go for what happens between them.
type claim struct {
	Name     string
	Subjects []string `json:",omitempty"`
	Volatile bool     `json:",omitempty"`
	Home     bool     `json:",omitempty"`
	// Version counts how often it has been widened.
	Version uint64 `json:",omitempty"`
}

// placement spreads topics over the data shards by their ids.
func (c claim) placement(id topicID) shardNumber {
	switch {
	case c.Volatile:
		return volatileShard
	case c.Home:
		return homeShard
	}
	return firstDataShard + shardNumber(id%dataShards)
}

// catalog is the meta shard's state, guarded by its mutex.
type catalog struct {
	claims  map[topicID]claim
	names   map[string]topicID
	changed map[topicID]struct{}
}

func (c *catalog) put(id topicID, cl claim) {
	if c.claims == nil {
		c.claims, c.names, c.changed = map[topicID]claim{}, map[string]topicID{}, map[topicID]struct{}{}
	}
	c.claims[id], c.names[cl.Name] = cl, id
}

func (c *catalog) overlaps(id topicID, subjects []string) bool {
	for _, mine := range subjects {
		for other, cl := range c.claims {
			if other != id && slices.ContainsFunc(cl.Subjects, func(theirs string) bool { return subject.Overlap(mine, theirs) }) {
				return true
			}
		}
	}
	return false
}

func (c *catalog) cut(rows rowWriter) {
	for id := range c.changed {
		key := withNumber(shardKey(metaShard, rowClaim), id)
		if cl, held := c.claims[id]; held {
			rows.Set(key, mustJSON(cl))
		} else {
			rows.Delete(key)
		}
	}
	clear(c.changed)
}

// commitClaim runs opClaim or opNarrowClaim. A new claim's result has its id as Count or, if the name is
// taken, the id that has it. A widened claim's has its version.
func (b *Broker) commitClaim(op opcode, id topicID, c claim) Result {
	return b.commit(func(batch *Batch) {
		p := batch.begin(b.shards[metaShard], true, op, id)
		p.data = varint.AppendBytes(p.data, mustJSON(c))
	})
}

func (b *Batch) releaseClaim(id topicID) { b.begin(b.broker.shards[metaShard], true, opRelease, id) }

func (a *applier) applyClaim(id topicID) {
	var cl claim
	a.readJSON(&cl)
	result, c := a.result(), &a.broker.catalog
	switch {
	case id == 0 && c.names[cl.Name] != 0:
		result.Err, result.Count = ErrTopicExists, uint64(c.names[cl.Name])
	case id != 0 && c.names[cl.Name] != id:
		result.Err = ErrTopicNotFound
	case id == 0 && len(c.claims) >= MaxTopics:
		result.Err = ErrTooManyTopics
	case c.overlaps(id, cl.Subjects):
		result.Err = ErrSubjectOverlap
	case id == 0:
		a.shard.issued++
		c.change(topicID(a.shard.issued), cl)
		result.Count = a.shard.issued
	default:
		wider := c.claims[id]
		wider.Subjects = slices.Compact(slices.Sorted(slices.Values(slices.Concat(wider.Subjects, cl.Subjects))))
		wider.Version++
		c.change(id, wider)
		result.Count = wider.Version
	}
}

func (c *catalog) change(id topicID, cl claim) {
	c.put(id, cl)
	c.changed[id] = struct{}{}
}

func (a *applier) applyNarrowClaim(id topicID) {
	var cl claim
	a.readJSON(&cl)
	a.result()
	if held, found := a.broker.catalog.claims[id]; found && held.Version == cl.Version {
		held.Subjects = cl.Subjects
		a.broker.catalog.change(id, held)
	}
}

func (a *applier) applyRelease(id topicID) {
	a.result()
	c := &a.broker.catalog
	if cl, held := c.claims[id]; held {
		delete(c.claims, id)
		delete(c.names, cl.Name)
		c.changed[id] = struct{}{}
	}
}

// claimFor keeps nothing in memory alone in a cluster, where any node may be asked for it.
func (b *Broker) claimFor(c *TopicConfig) claim {
	return claim{Name: c.Name, Subjects: c.Subjects, Volatile: c.Volatile && b.replication == nil, Home: c.Origin == Channel || c.Origin == Internal}
}
