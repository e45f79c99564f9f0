package broker

import (
	"bytes"
	"errors"
	"io"

	"example.com/tribus/internal/cluster"
	"example.com/tribus/internal/cluster/peer"
	"example.com/tribus/internal/store/index"
	"example.com/tribus/internal/store/journal"
	"example.com/tribus/internal/store/segment"
	"example.com/tribus/internal/store/varint"
)

// arrival is a snapshot on its way in. Its one commit to the index is what installs it.
type arrival struct {
	broker  *Broker
	shard   *shard
	rows    *index.Batch
	imports map[segment.LogID]*segment.Import
	applied journal.Index
}

// InstallSnapshot implements cluster.Machine.
func (r *replication) InstallSnapshot(number cluster.Shard, conn io.ReadWriter) (cluster.Position, error) {
	b, s := r.broker, r.broker.shards[number]
	// After this checkpoint the shard has nothing in memory that a later one would write over the snapshot.
	unpin, err := b.pinCheckpoint(s, func() error { return nil })
	if err != nil {
		return cluster.Position{}, err
	}
	defer unpin()
	in := &arrival{broker: b, shard: s, rows: b.index.NewBatch(), imports: map[segment.LogID]*segment.Import{}}
	for _, row := range []byte{rowApplied, rowClaim, rowKeyed, rowState, rowTimer} {
		in.rows.DeletePrefix(shardKey(s.number, row))
	}
	if err = in.readRows(conn); err == nil {
		err = in.fetchFiles(conn)
	}
	if err != nil {
		for _, im := range in.imports {
			im.Abandon()
		}
		return cluster.Position{}, err
	}
	position, err := in.install()
	if err != nil {
		b.fail(err)
	}
	return position, err
}

func (in *arrival) readRows(from io.Reader) error {
	for {
		frame, err := peer.ReadFrame(from, maxFrameBytes)
		if err != nil {
			return err
		}
		if len(frame) == 0 {
			break
		}
		for fields := varint.NewReader(frame); fields.More(); {
			if err := errors.Join(in.takeRow(fields.Bytes(), fields.Bytes()), fields.Err()); err != nil {
				return err
			}
		}
	}
	in.shard.mu.Lock()
	defer in.shard.mu.Unlock()
	if in.applied <= in.shard.applied {
		return errors.New("the snapshot is no newer than this node's own state")
	}
	return nil
}

func (in *arrival) takeRow(key, value []byte) error {
	s := in.shard
	switch {
	case !bytes.HasPrefix(key, s.rowsPrefix()):
		return errors.New("the snapshot has a row of another shard")
	case bytes.Equal(key, shardKey(s.number, rowApplied)):
		in.applied = journal.Index(varint.NewReader(value).Uint())
	case bytes.HasPrefix(key, shardKey(s.number, rowState)) && len(key) > topicKeyBytes:
		// Files are numbered by each node for itself, so the rows that name them are written anew.
		if id, part, rest := splitStateKey(key); part == partLog || part == partHeldLog {
			return in.importOf(id, part).Restore(rest, value)
		}
	}
	in.rows.Set(key, value)
	return nil
}

func (in *arrival) importOf(id topicID, part byte) *segment.Import {
	logID := id.logOf(part)
	if in.imports[logID] == nil {
		in.shard.mu.Lock()
		defer in.shard.mu.Unlock()
		if t := in.shard.topics[id]; t != nil {
			in.imports[logID] = t.logOf(part).Import()
		} else {
			in.imports[logID] = in.broker.newLog(in.shard, id, part).Import()
		}
	}
	return in.imports[logID]
}

func (in *arrival) fetchFiles(conn io.ReadWriter) error {
	for _, im := range in.imports {
		if err := im.Fetch(func(f segment.File) ([]byte, error) {
			if err := peer.WriteFrame(conn, varint.AppendAll(nil, uint64(f.Log), f.Number, f.Length)); err != nil {
				return nil, err
			}
			return peer.ReadFrame(conn, maxFrameBytes)
		}); err != nil {
			return err
		}
	}
	return peer.WriteFrame(conn, nil)
}

func (in *arrival) install() (cluster.Position, error) {
	b, s, p := in.broker, in.shard, &in.broker.pipeline
	b.checkpoints.turn.Lock()
	defer b.checkpoints.turn.Unlock()
	for _, im := range in.imports {
		im.WriteRows(in.rows)
	}
	// Other shards go on being applied during the commit. This one's readers must not see the new rows
	// beside the old logs.
	s.mu.Lock()
	var told effects
	err := b.persist("commit a snapshot", func() error { return b.index.Commit(in.rows) }, isDamage)
	if err == nil {
		err = (&applier{broker: b, shard: s, live: true, effects: &told}).reload(in.imports)
	}
	position := s.position()
	s.mu.Unlock()

	p.answering.Lock()
	defer p.answering.Unlock()
	told.announce(b)
	told.wake()
	b.checkpoints.soon()
	return position, err
}

// reload makes a shard's memory follow its rows. Topics and groups that are still there stay the same
// values, since doors hold on to them.
func (a *applier) reload(imports map[segment.LogID]*segment.Import) error {
	s := a.shard
	r := restorer{broker: a.broker, shard: s, imports: imports, topics: map[*Topic]bool{}, groups: map[*Group]bool{}}
	clear(s.blocks)
	s.timers.forgetNear()
	if err := r.restore(); err != nil {
		return err
	}
	for _, t := range s.topics {
		if !r.topics[t] {
			a.dropTopic(t)
			continue
		}
		for _, g := range t.groups.all() {
			if r.groups[g] {
				g.catchUp()
				a.regrouped(g)
			} else {
				t.groups.remove(g)
				a.dropGroup(g)
			}
		}
		a.configured(t)
	}
	a.settle()
	return nil
}
