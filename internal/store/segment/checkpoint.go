package segment

import (
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/RoaringBitmap/roaring/v2"
	"golang.org/x/sync/errgroup"
)

// ErrSyncFailed means that what is on disk is unknown, so that syncing again would prove nothing.
var ErrSyncFailed = errors.New("segment sync failed")

// parallelSyncs lets the file system share one flush among several topics.
const parallelSyncs = 8

// Checkpoint is what changed in a store's logs since the last one. Call Sync, commit the rows of
// WriteRows, then call Finish.
type Checkpoint struct {
	store *Store
	logs  []logChanges
}

type logChanges struct {
	log      *Log
	head     head
	segments []segmentChanges
	dropped  []*segment
	deleted  bool
}

type segmentChanges struct {
	segment        *segment
	extent         extent
	live           *roaring.Bitmap
	created, grown bool
}

// Changed reports whether a checkpoint would have anything to record.
func (s *Store) Changed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.changed) > 0
}

// Cut begins a checkpoint. Nothing may append or remove during the call.
func (s *Store) Cut() *Checkpoint {
	s.mu.Lock()
	changed := s.changed
	s.changed = nil
	s.mu.Unlock()

	c := &Checkpoint{store: s}
	for _, l := range changed {
		c.logs = append(c.logs, l.cut())
	}
	return c
}

func (l *Log) cut() logChanges {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.active; s != nil && (s.Messages == 0 || l.worthCompacting(s)) {
		l.sealActive()
	}
	c := logChanges{log: l, head: l.head, dropped: l.dropped, deleted: l.deleted}
	c.head.Starts, c.head.Ends = slices.Clone(l.Starts), slices.Clone(l.Ends)
	for _, s := range l.segments {
		if !s.changed {
			continue
		}
		sc := segmentChanges{segment: s, extent: s.extent, created: s.checkpointed == 0, grown: s.Length > s.checkpointed}
		if s.live != nil && !l.volatile {
			sc.live = s.live.Clone()
		}
		c.segments = append(c.segments, sc)
		s.changed, s.checkpointed = false, s.Length
	}
	l.changed, l.dropped = false, nil
	return c
}

// Sync makes the checkpoint's segments durable. It may be tried again, unless the error is ErrSyncFailed.
func (c *Checkpoint) Sync() error {
	if err := c.store.writeTails(true); err != nil {
		return err
	}
	f := c.store.files
	// Every result is kept, so that an error which allows another try cannot hide one that does not.
	results := make([]error, len(c.logs))
	var syncs errgroup.Group
	syncs.SetLimit(parallelSyncs)
	created := false
	for i, lc := range c.logs {
		if !lc.log.volatile {
			created = created || lc.createsFile()
			syncs.Go(func() error { results[i] = lc.sync(f); return nil })
		}
	}
	_ = syncs.Wait()
	if err := errors.Join(results...); err != nil || !created {
		return err
	}
	return syncFailure(f.fs.SyncDir(f.dir))
}

func (c logChanges) createsFile() bool {
	return slices.ContainsFunc(c.segments, func(s segmentChanges) bool { return s.created })
}

func (c logChanges) sync(f *files) error {
	for _, s := range c.segments {
		if !s.grown {
			continue
		}
		file, err := f.acquire(cacheKey{c.log.id, s.extent.Number, segmentSuffix})
		if err != nil {
			return err
		}
		err = file.Sync()
		file.release()
		if err != nil {
			return syncFailure(err)
		}
	}
	if !c.createsFile() {
		return nil
	}
	return syncFailure(f.fs.SyncDir(f.folder(c.log.id)))
}

func syncFailure(err error) error {
	if err == nil || neverBegan(err) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrSyncFailed, err)
}

// Finish unlinks what the checkpoint dropped, and starts on the tables and compactions it allows.
func (c *Checkpoint) Finish() {
	f, j := c.store.files, c.store.janitor
	for _, lc := range c.logs {
		l := lc.log
		for _, s := range lc.dropped {
			j.unlink(l.id, func() error { return f.remove(l.id, s.Number) })
		}
		if lc.deleted {
			j.unlink(l.id, func() error { return f.fs.RemoveAll(f.folder(l.id)) })
		}
		l.mu.Lock()
		for _, sc := range lc.segments {
			if s := sc.segment; sc.extent.Sealed && !s.dropped {
				if l.worthCompacting(s) {
					j.compact(l, s)
				} else if !s.durable {
					j.rebuildTable(l, s)
				}
				s.durable = true
			}
		}
		l.mu.Unlock()
	}
}

// neverBegan reports whether a folder's sync failed for want of a descriptor.
func neverBegan(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}
