package broker

import (
	"fmt"
	"path/filepath"

	"example.com/tribus/internal/cluster"
	"example.com/tribus/internal/store/disk"
	"example.com/tribus/internal/store/index"
	"example.com/tribus/internal/store/journal"
	"example.com/tribus/internal/store/segment"
	"example.com/tribus/internal/store/varint"
)

// recover loads the last checkpoint, brings the segments back to it, and replays the journal.
func (b *Broker) recover(node *cluster.Recovery) error {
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
		if cluster.Owns(r) {
			return node.Replay(r)
		}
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
	if !cutBack && !checkpointed && !node.Replayed() {
		if names, _ := o.FS.List(b.topicsDir()); len(names) > 0 {
			return &disk.CorruptError{File: b.topicsDir(), Reason: "there are topic files, but no checkpoint or journal that describes them"}
		}
	}
	for _, s := range b.shards {
		s.journaled = s.applied
	}
	b.checkpoints.file = b.journal.File()
	b.shards[volatileShard].handleBase = volatileHandleBase(b.journal.File())
	member, err := node.Finish(b.journal, b.replication, b.positions(), b.logger)
	if err != nil {
		return err
	}
	if err := cutBackOnce(); err != nil || member == nil {
		return err
	}
	b.replication.node = member
	return member.Replay()
}

func (b *Broker) journalDir() string { return filepath.Join(b.options.Dir, journalFolder) }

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
	prefix := b.shards[volatileShard].rowsPrefix()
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
