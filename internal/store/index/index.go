// Package index stores keyed state in Pebble, in atomic, durable batches.
//
// Pebble's write-ahead log is off, since the journal can replay whatever a crash
// takes from here. A commit is a flush: new tables, then one manifest entry.
//
// Invariants:
//  1. After a crash, a batch is there whole or not at all, and it is there if
//     Commit returned nil.
//  2. What Open shows is durable, even if an earlier process died before its sync.
//  3. After one of its writes fails, a Pebble instance changes nothing more on
//     disk, just as if its process had died. Pebble cannot go on from a failed
//     manifest write, but it can recover from a crash. So the index opens a new
//     instance: a read-only one at once, and a writable one at the next Commit.
//  4. Damage is a *disk.CorruptError, never a silent return to an older state.
package index

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"example.com/tribus/internal/store/disk"
)

var errClosed = errors.New("the index is closed")

// Index is an ordered map from bytes to bytes. It is safe for concurrent use.
type Index struct {
	fs     disk.FS
	dir    string
	logger *slog.Logger

	// writing is held by Commit and Close, and taken before mu.
	writing sync.Mutex
	// mu is shared by readers. Changing the fields below takes both locks.
	mu      sync.RWMutex
	current *instance
	absence error // why current is nil, when it is
}

// Open opens the index in dir, or starts one. On a full disk an existing index
// still opens, and Commit fails until there is space. A nil logger discards.
func Open(fs disk.FS, dir string, logger *slog.Logger) (*Index, error) {
	x := &Index{fs: fs, dir: dir, logger: cmp.Or(logger, slog.New(slog.DiscardHandler))}
	err := x.replace(readWrite, readOnly)
	if disk.IsFull(err) && x.current != nil {
		x.logger.Warn("the index is read-only until there is space", "error", err)
	} else if err != nil {
		return nil, errors.Join(err, x.Close())
	}
	return x, nil
}

// Get returns a copy of the value of key.
func (x *Index) Get(key []byte) (value []byte, found bool, err error) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if x.current == nil {
		return nil, false, x.absence
	}
	value, closer, err := x.current.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, x.describe(err)
	}
	value = bytes.Clone(value)
	return value, true, closer.Close()
}

// Commit applies the batch atomically, and returns nil once it is durable. After
// an error, the batch may or may not be visible and may or may not survive a
// crash. Commit leaves the batch as it was, so the caller can try it again.
func (x *Index) Commit(b *Batch) error {
	x.writing.Lock()
	defer x.writing.Unlock()
	if errors.Is(x.absence, errClosed) {
		return errClosed
	}
	if b.err != nil {
		return b.err
	}
	if x.current == nil || !x.current.isWritable() {
		if err := x.replace(readWrite, readOnly); err != nil {
			return err
		}
	}
	if err := x.current.commit(b); err != nil {
		// Left open, Pebble would retry its flush in a tight loop.
		return errors.Join(fmt.Errorf("commit to the index: %w", x.describe(err)), x.replace(readOnly))
	}
	return nil
}

// Close waits for calls in progress and stops all background work.
func (x *Index) Close() error {
	x.writing.Lock()
	defer x.writing.Unlock()
	x.mu.Lock()
	defer x.mu.Unlock()
	err := x.current.close()
	x.current, x.absence = nil, errClosed
	return err
}

// replace closes the current instance, if there is one, and opens another in the
// first of the modes that works. It returns the error from trying the first.
func (x *Index) replace(modes ...mode) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if err := x.current.close(); err != nil {
		x.logger.Error("could not close the index cleanly", "error", err)
	}
	x.absence = nil
	for _, m := range modes {
		var err error
		if x.current, err = openInstance(x.fs, x.dir, m, x.logger); err == nil {
			break
		}
		x.absence = cmp.Or(x.absence, fmt.Errorf("open the index: %w", x.describe(err)))
	}
	return x.absence
}

// describe turns Pebble's reports of damage into a *disk.CorruptError. Pebble
// gives the offset only as text, so that is in the reason.
func (x *Index) describe(err error) error {
	if !pebble.IsCorruptionError(err) && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	corrupt := &disk.CorruptError{File: x.dir, Reason: err.Error()}
	if info := pebble.ExtractDataCorruptionInfo(err); info != nil {
		corrupt.File = info.Path
	}
	return corrupt
}
