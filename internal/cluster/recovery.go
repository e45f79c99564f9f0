package cluster

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"

	"example.com/tribus/internal/store/disk"
	"example.com/tribus/internal/store/journal"
)

var errNoIdentity = errors.New("a cluster wrote this data, but the file is missing")

// A Recovery is a node on its way up: it has read its identity, and takes the journal's records.
type Recovery struct {
	file identityFile
	// options is nil for a single node, and identity for a directory that has none.
	options  *Options
	identity *identity
	logs     map[Shard]*shardLog
	// begun has the shards whose log has had a record.
	begun map[Shard]bool
}

// Recover checks that a data directory may be opened as a node or, with nil options, as a single one.
func Recover(fsys disk.FS, dir string, o *Options) (*Recovery, error) {
	r := &Recovery{file: identityFile{fsys, dir}, logs: map[Shard]*shardLog{}, begun: map[Shard]bool{}}
	if o != nil {
		options, err := o.withDefaults()
		if err != nil {
			return nil, err
		}
		r.options = &options
	}
	id, err := r.file.read()
	switch r.identity = id; {
	case id == nil:
		return r, err
	case id.ID == 0 && !id.Rejoining:
		if o != nil {
			id.Name = o.Name
		}
	case o == nil:
		return nil, fmt.Errorf("%s belongs to node %q of a cluster: start it with --node and --peers", dir, id.Name)
	case id.Name != o.Name:
		return nil, fmt.Errorf("%s belongs to node %q, not %q: a copy of a node's data cannot be another node, so give it an empty directory", dir, id.Name, o.Name)
	case id.Damaged:
		return nil, r.corrupt("the node met damage when it last ran")
	}
	return r, nil
}

func (r *Recovery) corrupt(reason string) error {
	return &disk.CorruptError{File: r.file.dir, Reason: reason}
}

func (r *Recovery) lostIdentity() error {
	return errors.Join(&disk.CorruptError{File: r.file.path(), Reason: "the node does not know who it is"}, errNoIdentity)
}

// Replay takes a record that the package Owns.
func (r *Recovery) Replay(record journal.Record) error {
	if r.identity == nil {
		return r.lostIdentity()
	}
	shard := Shard(record.Shard & recordShardMask)
	first := !r.begun[shard]
	r.begun[shard] = r.begun[shard] || record.Shard&^recordShardMask != recordState
	if err := r.log(shard).replay(record, first); err != nil {
		return r.corrupt(err.Error())
	}
	return nil
}

// Replayed reports whether the journal had any record of a cluster.
func (r *Recovery) Replayed() bool { return len(r.logs) > 0 }

func (r *Recovery) log(shard Shard) *shardLog {
	if r.logs[shard] == nil {
		r.logs[shard] = new(shardLog)
	}
	return r.logs[shard]
}

// Finish checks the journal against the machine's positions, in order of shard, and changes no store.
// It returns a node that is yet to Replay, or nil for a single node.
func (r *Recovery) Finish(j *journal.Journal, m Machine, positions []Position, logger *slog.Logger) (*Node, error) {
	hasData := false
	for _, p := range positions {
		if p.Members != nil && r.identity == nil {
			return nil, r.lostIdentity()
		}
		hasData = hasData || p.Index > 0
	}
	if r.options == nil {
		return nil, nil
	}
	if r.identity == nil {
		r.identity = &identity{Name: r.options.Name, Disk: rand.Text()}
	}
	n := newNode(*r.options, r.file, j, m, logger)
	n.identity, n.hasData = *r.identity, hasData
	for _, p := range positions {
		l := r.log(p.Shard)
		members, err := parseMembership(p.Members)
		if err != nil {
			return nil, r.corrupt(err.Error())
		}
		l.applied, l.members = point{p.Index, p.Term}, members
		l.spill = spill{fs: r.file.fs, path: filepath.Join(r.file.dir, fmt.Sprintf("%d.spill", p.Shard)), maxBytes: r.options.SpillBytes}
		_ = r.file.fs.Remove(l.spill.path) // Usually there is none.
		if id := r.identity; id.ID != 0 && (!r.begun[p.Shard] || l.base.index > max(p.Index, id.Bases[p.Shard])) {
			return nil, r.corrupt(fmt.Sprintf("the journal of shard %d does not go on from its checkpoint", p.Shard))
		}
		n.addReplica(p.Shard, l)
	}
	return n, nil
}
