package journal

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"

	"example.com/tribus/internal/store/disk"
)

const (
	defaultFileBytes = 16 << 20
	defaultMaxSpares = 4
	minFileBytes     = fileHeaderBytes + trailerBytes
)

// Options tune a journal. They may differ from one Open to the next.
type Options struct {
	// FileBytes is the length of each file. Zero means 16 MiB.
	FileBytes int64
	// MaxSpares is how many released files are kept for reuse. Zero means 4, and
	// a negative number none.
	MaxSpares int
	// Logger is told of a torn tail. Nil discards.
	Logger *slog.Logger
}

// Open recovers the journal in dir, or starts one. The parent of dir must be durable.
//
// From is the oldest file that the last checkpoint still needs, or 0 if there
// has been no checkpoint. Open passes every record from the start of that file
// on to replay, in order. A record's Data is valid only during the call.
//
// Damage other than a torn tail is a *disk.CorruptError, and a newer format a
// *disk.VersionError. The files are then left as they were.
func Open(fs disk.FS, dir string, from FileNumber, opts Options, replay func(Record) error) (*Journal, error) {
	dir = filepath.Clean(dir)
	logger := cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	found := recovery{fs: fs, dir: dir, logger: logger}
	if err := found.run(from, replay); err != nil {
		return nil, fmt.Errorf("recover the journal: %w", err)
	}
	j := &Journal{logger: logger, pool: pool{
		fs:        fs,
		dir:       dir,
		fileBytes: max(cmp.Or(opts.FileBytes, defaultFileBytes), minFileBytes),
		maxSpares: max(cmp.Or(opts.MaxSpares, defaultMaxSpares), 0),
	}}
	if err := j.resume(&found); err != nil {
		return nil, errors.Join(fmt.Errorf("open the journal: %w", err), j.closeFiles())
	}
	j.firstOpened = j.current.number
	j.lastFile.Store(uint64(j.current.number))
	return j, nil
}

// resume takes over the recovered files and picks the one to write to.
func (j *Journal) resume(found *recovery) (err error) {
	if len(found.files) == 0 {
		j.pool.hurry.Store(true)
		j.current, err = j.pool.prepare(firstFile)
		return err
	}
	if found.hasNewFile {
		if err := j.pool.fs.Remove(filepath.Join(j.pool.dir, newFileName)); err != nil {
			return err
		}
	}
	for _, number := range found.spares {
		j.pool.addSpare(usedFile{number: number})
	}
	for _, s := range found.files[:len(found.files)-1] {
		j.pool.retire(usedFile{number: s.number, written: s.offset})
	}
	if err := j.pool.release(0); err != nil {
		return err
	}
	if j.current, err = j.reopen(found.tail()); err != nil {
		return err
	}
	if found.ahead != nil {
		if j.next, err = j.reopen(*found.ahead); err != nil {
			return err
		}
	}
	if found.tail().isUnused() {
		return nil
	}
	j.recovered = true
	if err = j.roll(); disk.IsFull(err) && j.failure == nil {
		// Reads work without a new file, and Append tries again.
		j.logger.Warn("no space for a new journal file", "error", err)
		return nil
	}
	return err
}

func (j *Journal) reopen(s survey) (*file, error) {
	handle, err := j.pool.fs.Open(filePath(j.pool.dir, s.number))
	if err != nil {
		return nil, err
	}
	return &file{File: handle, cursor: s.cursor, number: s.number, size: s.size}, nil
}
