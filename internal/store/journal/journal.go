package journal

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync/atomic"
)

// Index is a record's position in the log of its shard.
type Index uint64

// Term is the leadership term in which a record was made.
type Term uint64

// FileNumber names a journal file. Numbers rise from 1 and are never reused.
type FileNumber uint64

// Record is one entry of one shard's log. The journal does not interpret its fields.
type Record struct {
	Shard uint16
	Term  Term
	Index Index
	Data  []byte
}

// ErrFailed marks a failed write or sync. Whether its records will be recovered
// is unknown, and the journal accepts no more.
var ErrFailed = errors.New("the journal has failed")

var errClosed = errors.New("the journal is closed")

const (
	maxDataBytes = math.MaxInt32 - recordHeaderBytes
	// trailerBytes is kept free after every batch, for a seal and an end record.
	trailerBytes = 2 * recordHeaderBytes
	// idleBufferBytes is the largest write buffer that outlives a Seal.
	idleBufferBytes = 1 << 20
)

// Journal is an open journal. Append, Seal and Close take one caller at a time.
// File and Release may be called from any goroutine.
type Journal struct {
	logger   *slog.Logger
	pool     pool
	lastFile atomic.Uint64

	// The rest belongs to the caller of Append.
	current     *file
	next        *file            // prepared and unused, or nil
	preparing   chan preparation // set from the start of a background prepare until its result is taken
	firstOpened FileNumber       // the first file written to since Open
	appends     uint64           // since Open
	buffer      []byte
	triedAhead  bool  // A background prepare was started during current.
	hasData     bool  // current has a batch from Append.
	recovered   bool  // current has an earlier process's records, and takes only an end record.
	unsealed    bool  // No record follows the last batch.
	failure     error // why nothing more may be written
}

// Append returns nil once the records are durable. It does not keep their Data.
//
// If the error matches ErrFailed, the outcome is unknown. After any other, none
// of the records was written and the call may be repeated.
func (j *Journal) Append(records []Record) error {
	if j.failure != nil || len(records) == 0 {
		return j.failure
	}
	var batchBytes int64
	for i := range records {
		if len(records[i].Data) > maxDataBytes {
			return fmt.Errorf("a journal record of %d bytes is over the limit of %d", len(records[i].Data), maxDataBytes)
		}
		batchBytes += recordHeaderBytes + int64(len(records[i].Data))
	}
	if err := j.makeRoom(batchBytes); err != nil {
		return err
	}

	f := j.current
	last := j.shouldEndAfter(batchBytes)
	j.buffer = slices.Grow(j.buffer[:0], int(batchBytes)+recordHeaderBytes)
	after := f.cursor
	for i := range records {
		j.buffer = after.appendRecord(j.buffer, kindData, &records[i], f.offset)
	}
	if last {
		j.buffer = after.appendRecord(j.buffer, kindEnd, &Record{}, f.offset)
	}
	if err := j.flush(after); err != nil {
		return err
	}

	j.appends++
	j.hasData, j.unsealed = true, true
	j.lastFile.Store(uint64(f.number))
	if last {
		j.advance()
	} else {
		j.prepareAhead()
	}
	return nil
}

// Seal records that the last batch was synced, so that damage to it is reported
// as corruption and cannot pass for a torn tail. The next Append would do the
// same, so call Seal when none is coming. It does nothing if called again.
func (j *Journal) Seal() error {
	if j.failure != nil || !j.unsealed {
		return j.failure
	}
	if cap(j.buffer) > idleBufferBytes {
		j.buffer = nil
	}
	return j.mark(kindSeal)
}

// File returns the file that the last Append went to or, before the first, the
// oldest that it can go to. Later records are in this file or a newer one.
func (j *Journal) File() FileNumber { return FileNumber(j.lastFile.Load()) }

// Release recycles the files older than before, which is capped at File. Call
// it only once it is certain that no later Open will ask for them.
func (j *Journal) Release(before FileNumber) error {
	return j.pool.release(min(before, j.File()))
}

// Close seals the journal and closes its files. It returns the error of a failed journal.
func (j *Journal) Close() error {
	if errors.Is(j.failure, errClosed) {
		return nil
	}
	err := errors.Join(j.Seal(), j.closeFiles())
	j.failure = errClosed
	return err
}

func (j *Journal) closeFiles() (err error) {
	j.awaitPreparation()
	for _, f := range []*file{j.current, j.next} {
		if f != nil {
			err = errors.Join(err, f.Close())
		}
	}
	return err
}

// mark durably writes a seal or an end record.
func (j *Journal) mark(k kind) error {
	after := j.current.cursor
	j.buffer = after.appendRecord(j.buffer[:0], k, &Record{}, after.offset)
	j.unsealed = false
	return j.flush(after)
}

// flush writes and syncs the buffer, whose records end at after.
func (j *Journal) flush(after cursor) error {
	_, err := j.current.WriteAt(j.buffer, j.current.offset)
	if err == nil {
		err = j.current.Sync()
	}
	if err != nil {
		j.failure = fmt.Errorf("%w: %w", ErrFailed, err)
		return j.failure
	}
	j.current.cursor = after
	return nil
}
