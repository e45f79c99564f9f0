package index

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"

	"example.com/tribus/internal/store/disk"
)

type mode bool

const (
	readWrite mode = false
	readOnly  mode = true
)

// An instance is one run of Pebble, from its opening to Close or a failed write.
type instance struct {
	db     *pebble.DB
	fs     *pebbleFS
	mode   mode
	logger *slog.Logger
	// logOnce keeps Pebble's retries from flooding the log.
	logOnce sync.Once
	// iterators has those of the ranges that are open, which must close before Pebble does.
	iterators sync.Map
}

func openInstance(fs disk.FS, dir string, m mode, logger *slog.Logger) (*instance, error) {
	if m == readWrite {
		if err := settle(fs, dir); err != nil {
			return nil, err
		}
	}
	in := &instance{fs: newPebbleFS(fs, dir), mode: m, logger: logger}
	var err error
	in.db, err = pebble.Open(dir, in.options())
	if failure := in.fs.failure(); failure != nil {
		if err == nil {
			_ = in.close() // It reports nothing after a failure.
		}
		return nil, failure
	}
	if err != nil {
		return nil, err
	}
	return in, nil
}

func (in *instance) options() *pebble.Options {
	opts := &pebble.Options{
		FS:                  in.fs,
		Logger:              in,
		ReadOnly:            in.mode == readOnly,
		DisableWAL:          true,
		FormatMajorVersion:  pebble.FormatTableFormatV6, // Named, so that a newer Pebble does not change it.
		CacheSize:           8 << 20,
		MemTableSize:        1 << 20, // Larger batches are flushed straight from their own memory.
		MaxManifestFileSize: 1 << 20,
		MaxOpenFiles:        128,
		// A write stall cannot be interrupted, so on a failing disk it would never
		// end. Commit waits for its flush, which bounds the memtables instead.
		MemTableStopWritesThreshold: math.MaxInt32,
		L0StopWritesThreshold:       math.MaxInt32,
		EventListener: &pebble.EventListener{
			BackgroundError: in.backgroundError,
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				in.logger.Error("the index is corrupt", "file", info.Path, "error", info.Details.Error())
			},
		},
	}
	opts.Levels[0].FilterPolicy = bloom.FilterPolicy(10) // Lower levels inherit it.
	opts.Experimental.FileCacheShards = 1
	// The default scheduler wakes ten times a second to see whether the limit on
	// concurrent compactions has changed. Ours never does.
	opts.Experimental.CompactionScheduler = scheduler{pebble.NewConcurrencyLimitSchedulerWithNoPeriodicGrantingForTest(), in.fs}
	return opts
}

func (in *instance) isWritable() bool { return in.mode == readWrite && in.fs.failure() == nil }

func (in *instance) commit(b *Batch) error {
	if b.changes.Empty() {
		return nil
	}
	// Pebble consumes the batch that it commits, so it gets a copy.
	changes := in.db.NewBatchWithSize(b.changes.Len())
	err := changes.Apply(&b.changes, nil)
	if err == nil {
		err = changes.Commit(pebble.NoSync)
	}
	if err := errors.Join(err, changes.Close()); err != nil {
		return err
	}
	flushed, err := in.db.AsyncFlush()
	if err != nil {
		return err
	}
	select {
	case <-flushed:
	case <-in.fs.failed:
	}
	return in.fs.failure()
}

// close accepts a nil instance.
func (in *instance) close() error {
	if in == nil {
		return nil
	}
	for iter := range in.iterators.Range {
		_ = iter.(*pebble.Iterator).Close() // Its range reports the interruption.
	}
	if err := in.db.Close(); in.fs.failure() == nil {
		return err
	}
	return nil // The failure has been reported, and this is its echo.
}

func (in *instance) backgroundError(err error) {
	// Pebble compacts around a damaged table. After anything else it retries at once.
	if pebble.IsCorruptionError(err) {
		return // DataCorruption has logged it.
	}
	in.fs.fail(err)
	in.logOnce.Do(func() { in.logger.Error("background work on the index failed", "error", err.Error()) })
}

// Infof implements pebble.Logger.
func (in *instance) Infof(format string, args ...any) {
	in.logger.Debug("pebble", "message", fmt.Sprintf(format, args...))
}

// Errorf implements pebble.Logger.
func (in *instance) Errorf(format string, args ...any) {
	in.logger.Error("pebble", "message", fmt.Sprintf(format, args...))
}

// Fatalf implements pebble.Logger. Pebble calls it for a failed manifest write,
// and returns the error if Fatalf returns. That is safe, since the instance can
// no longer touch the disk. Any other call is a broken invariant.
func (in *instance) Fatalf(format string, args ...any) {
	in.Errorf(format, args...)
	if in.fs.failure() == nil {
		panic("pebble: " + fmt.Sprintf(format, args...))
	}
}

// scheduler starts no compaction after a failure, or each would fail and start the next.
type scheduler struct {
	pebble.CompactionScheduler
	fs *pebbleFS
}

func (s scheduler) TrySchedule() (bool, pebble.CompactionGrantHandle) {
	if s.fs.failure() != nil {
		return false, nil
	}
	return s.CompactionScheduler.TrySchedule()
}
