package broker

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"

	"example.com/tribus/internal/store/disk"
	"example.com/tribus/internal/store/index"
	"example.com/tribus/internal/store/journal"
	"example.com/tribus/internal/store/segment"
	"example.com/tribus/internal/store/varint"
)

// recover loads the last checkpoint, brings the segments back to it, and replays the journal.
func (b *Broker) recover() error {
	if err := b.forgetVolatile(); err != nil {
		return err
	}
	var logs []*segment.Log
	for _, s := range b.shards {
		if err := b.restoreShard(s); err != nil {
			return fmt.Errorf("read the checkpoint of shard %d: %w", s.number, err)
		}
		for _, t := range s.topics {
			logs = append(logs, t.log, t.held)
		}
	}
	row, checkpointed, err := b.index.Get(shardKey(metaShard, rowJournal))
	if err != nil {
		return err
	}
	from := journal.FileNumber(varint.NewReader(row).Uint())

	// The files are cut back only once the journal is known to go on from this checkpoint. If the
	// index were lost or old, they would be the only copy of the messages.
	o := b.options
	cutBack := false
	cutBackOnce := func() error {
		if cutBack {
			return nil
		}
		cutBack = true
		return b.recoverSegments(logs)
	}
	b.journal, err = journal.Open(o.FS, b.journalDir(), from, journal.Options{
		FileBytes: o.JournalFileBytes,
		MaxSpares: int(o.maxJournalBytes()/o.JournalFileBytes) + 1,
		Logger:    o.Logger,
	}, func(r journal.Record) error {
		if fresh, err := b.follows(r); !fresh {
			return err
		}
		if err := cutBackOnce(); err != nil {
			return err
		}
		return b.replay(r)
	})
	if err != nil {
		return err
	}
	if !cutBack && !checkpointed {
		if names, _ := o.FS.List(b.topicsDir()); len(names) > 0 {
			return &disk.CorruptError{File: b.topicsDir(), Reason: "there are topic files, but no checkpoint or journal that describes them"}
		}
	}
	for _, s := range b.shards {
		s.journaled = s.applied
	}
	b.checkpoints.file = b.journal.File()
	b.shards[volatileShard].handleBase = volatileHandleBase(b.journal.File())
	return cutBackOnce()
}

func (b *Broker) journalDir() string { return filepath.Join(b.options.Dir, "journal") }

func (b *Broker) recoverSegments(logs []*segment.Log) error {
	if err := b.segments.Recover(logs); err != nil {
		return err
	}
	return b.options.FS.SyncDir(b.options.Dir)
}

// follows reports whether a record is the next one for its shard. One that the checkpoint covers is not.
func (b *Broker) follows(r journal.Record) (bool, error) {
	if r.Shard >= uint16(shardCount) {
		return false, &disk.CorruptError{File: b.journalDir(), Reason: fmt.Sprintf("a record names shard %d, which does not exist", r.Shard)}
	}
	applied := b.shards[r.Shard].applied
	if r.Index > applied+1 {
		return false, &disk.CorruptError{File: b.journalDir(), Reason: fmt.Sprintf("shard %d lacks records %d to %d", r.Shard, applied+1, r.Index-1)}
	}
	return r.Index == applied+1, nil
}

func (b *Broker) replay(r journal.Record) error {
	b.segments.WaitForRoom(b.stopped)
	if err := b.pipeline.applier.apply(b.shards[r.Shard], true, r.Data, outcomes{}); err != nil {
		return err
	}
	b.checkpoints.applied(0, int64(len(r.Data)))
	return nil
}

// forgetVolatile drops the rows that volatile topics left in the index.
func (b *Broker) forgetVolatile() error {
	prefix := binary.BigEndian.AppendUint16(nil, uint16(volatileShard))
	rows, err := b.index.Range(prefix, index.PrefixEnd(prefix))
	if err != nil {
		return err
	}
	found := false
	if err := rows.Each(func(_, _ []byte) bool { found = true; return false }); err != nil || !found {
		return err
	}
	batch := b.index.NewBatch()
	batch.DeletePrefix(prefix)
	return b.index.Commit(batch)
}

func (b *Broker) restoreShard(s *shard) error {
	row, _, err := b.index.Get(shardKey(s.number, rowApplied))
	if err != nil {
		return err
	}
	r := varint.NewReader(row)
	s.applied, s.issued = journal.Index(r.Uint()), r.Uint()
	s.checkpointed = s.applied

	idOf := func(key []byte) topicID { return topicID(binary.BigEndian.Uint64(key[topicKeyBytes-8:])) }
	if s.number == metaShard {
		return b.index.Scan(shardKey(metaShard, rowClaim), func(key, row []byte) error {
			var cl claim
			err := json.Unmarshal(row, &cl)
			b.catalog.put(idOf(key), cl)
			return err
		})
	}
	return b.index.Scan(shardKey(s.number, rowState), func(key, row []byte) error {
		id, part, rest := idOf(key), key[topicKeyBytes], key[topicKeyBytes+1:]
		if part == partConfig {
			stored := storedTopic{Config: new(TopicConfig)}
			err := json.Unmarshal(row, &stored)
			newTopic(b, s, id, stored.Created, stored.Config)
			return err
		}
		if s.topics[id] == nil {
			return fmt.Errorf("topic %d has no settings", id)
		}
		return s.topics[id].restore(part, rest, row)
	})
}

func (t *Topic) restore(part byte, key, row []byte) error {
	switch part {
	case partState:
		defer t.openTables()
		return json.Unmarshal(row, &t.topicState)
	case partGroup:
		return t.restoreGroup(groupID(binary.BigEndian.Uint64(key)), row)
	case partLeases:
		return t.groups.byID[groupID(binary.BigEndian.Uint64(key))].restoreProgress(row)
	case partBlock:
		return t.blocks.restore(blockNumber(binary.BigEndian.Uint64(key)), row)
	case partHeldBlock:
		return t.heldBlocks.restore(blockNumber(binary.BigEndian.Uint64(key)), row)
	case partLog:
		return t.log.Restore(key, row)
	case partHeldLog:
		return t.held.Restore(key, row)
	case partOffsets:
		return t.restoreOffsets(key, row)
	default:
		return errors.New("a topic has a row of an unknown kind")
	}
}
