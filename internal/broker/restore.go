package broker

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	"example.com/tribus/internal/store/segment"
)

// restorer reads a shard's rows into memory, at start or over an older state.
type restorer struct {
	broker *Broker
	shard  *shard
	// imports, after a snapshot, has the logs. topics and groups are those that had rows.
	imports map[segment.LogID]*segment.Import
	topics  map[*Topic]bool
	groups  map[*Group]bool
}

func (b *Broker) restoreShard(s *shard) error {
	return (&restorer{broker: b, shard: s, topics: map[*Topic]bool{}, groups: map[*Group]bool{}}).restore()
}

func (r *restorer) restore() error {
	b, s := r.broker, r.shard
	if row, found, err := b.index.Get(shardKey(s.number, rowApplied)); err != nil {
		return err
	} else if found {
		if err := s.restoreProgress(row); err != nil {
			return err
		}
	}
	if s.number != metaShard {
		return b.index.Scan(shardKey(s.number, rowState), r.restoreState)
	}
	b.catalog = catalog{}
	return b.index.Scan(shardKey(metaShard, rowClaim), func(key, row []byte) error {
		var cl claim
		err := json.Unmarshal(row, &cl)
		b.catalog.put(topicIn(key), cl)
		return err
	})
}

func (r *restorer) restoreState(key, row []byte) error {
	id, part, rest := splitStateKey(key)
	if part == partConfig {
		return r.restoreTopic(id, row)
	}
	t := r.shard.topics[id]
	if t == nil {
		return fmt.Errorf("topic %d has no settings", id)
	}
	switch part {
	case partState:
		defer t.openTables()
		return json.Unmarshal(row, &t.topicState)
	case partGroup:
		g, err := t.restoreGroup(groupID(binary.BigEndian.Uint64(rest)), row)
		r.groups[g] = true
		return err
	case partLeases:
		return t.groups.byID[groupID(binary.BigEndian.Uint64(rest))].restoreProgress(row)
	case partBlock:
		return t.blocks.restore(blockNumber(binary.BigEndian.Uint64(rest)), row)
	case partHeldBlock:
		return t.heldBlocks.restore(blockNumber(binary.BigEndian.Uint64(rest)), row)
	case partLog, partHeldLog:
		if r.imports == nil {
			return t.logOf(part).Restore(rest, row)
		}
		if len(rest) == 0 {
			r.imports[id.logOf(part)].Adopt(t.logOf(part))
		}
		return nil
	case partOffsets:
		return t.restoreOffsets(rest, row)
	default:
		return errors.New("a topic has a row of an unknown kind")
	}
}

func (r *restorer) restoreTopic(id topicID, row []byte) error {
	stored := storedTopic{Config: new(TopicConfig)}
	if err := json.Unmarshal(row, &stored); err != nil {
		return err
	}
	t := r.shard.topics[id]
	if t == nil {
		t = newTopic(r.broker, r.shard, id, stored.Created, stored.Config)
	} else {
		t.config.Store(stored.Config)
		r.broker.registry.put(t)
		t.forgetState()
	}
	r.topics[t] = true
	return nil
}

// forgetState drops what rows are about to replace.
func (t *Topic) forgetState() {
	t.topicState, t.offsets = topicState{}, nil
	t.heldBack.Store(nil)
	t.blocks.forget()
	t.heldBlocks.forget()
	t.subjects.Forget()
	for _, ids := range t.ids {
		ids.Forget()
	}
}
