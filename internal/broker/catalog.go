package broker

import (
	"maps"
	"slices"

	"example.com/tribus/internal/store/varint"
	"example.com/tribus/internal/subject"
)

// claim is a topic's hold on its name and subjects, and its place. It is stored as JSON.
//
// A topic is made in two steps, the claim and then the topic in its own shard, and ended in the
// opposite order. A crash between them leaves a claim that differs from its topic, and
// reconcileClaims mends that at the next start.
type claim struct {
	Name     string
	Subjects []string `json:",omitempty"`
	Volatile bool     `json:",omitempty"`
}

// placement spreads topics over the data shards by their ids.
func (c claim) placement(id topicID) shardNumber {
	if c.Volatile {
		return volatileShard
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

// claim changes a topic's claim, or with id zero makes a new one. Its result's Count is the id.
func (b *Batch) claim(id topicID, c claim) {
	p := b.begin(b.broker.shards[metaShard], true, opClaim, id)
	p.data = varint.AppendBytes(p.data, mustJSON(c))
}

func (b *Batch) releaseClaim(id topicID) { b.begin(b.broker.shards[metaShard], true, opRelease, id) }

func (a *applier) applyClaim(id topicID) {
	var cl claim
	a.readJSON(&cl)
	result, c := a.result(), &a.broker.catalog
	switch {
	case c.names[cl.Name] != id:
		result.Err = ErrTopicExists
	case id == 0 && len(c.claims) >= MaxTopics:
		result.Err = ErrTooManyTopics
	case c.overlaps(id, cl.Subjects):
		result.Err = ErrSubjectOverlap
	default:
		if id == 0 {
			a.shard.issued++
			id = topicID(a.shard.issued)
		}
		c.put(id, cl)
		c.changed[id] = struct{}{}
		result.Count = uint64(id)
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

func claimOf(c *TopicConfig) claim { return claim{c.Name, c.Subjects, c.Volatile} }

// reconcileClaims makes each claim agree with its topic. It runs before anyone else has the broker.
func (b *Broker) reconcileClaims() error {
	batch := b.NewBatch()
	for _, id := range slices.Sorted(maps.Keys(b.catalog.claims)) {
		cl := b.catalog.claims[id]
		if t := b.shards[cl.placement(id)].topics[id]; t == nil {
			batch.releaseClaim(id)
		} else if !slices.Equal(cl.Subjects, t.Config().Subjects) {
			batch.claim(id, claimOf(t.Config()))
		}
	}
	return batch.Commit()
}
