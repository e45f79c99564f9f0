package journal

import "fmt"

// appendsBeforePreparing keeps a server that is barely used from filling files with zeros.
const appendsBeforePreparing = 8

// A preparation is the result of preparing the next file in the background.
type preparation struct {
	file *file
	err  error
}

func (f *file) fits(batchBytes int64) bool { return f.offset+batchBytes+trailerBytes <= f.size }

// makeRoom makes the current file one that the batch fits in. A batch is never
// split: one that is too large for any file gets a file grown to hold it.
func (j *Journal) makeRoom(batchBytes int64) error {
	if j.recovered || j.hasData && !j.current.fits(batchBytes) {
		if err := j.roll(); err != nil {
			return err
		}
	}
	if f := j.current; !f.fits(batchBytes) {
		size := f.offset + batchBytes + trailerBytes
		if err := f.Preallocate(size); err != nil {
			return fmt.Errorf("grow the journal file: %w", err)
		}
		f.size = size
	}
	return nil
}

// shouldEndAfter reports whether the coming batch should take the end record along.
func (j *Journal) shouldEndAfter(batchBytes int64) bool {
	if len(j.preparing) > 0 {
		j.takePreparation()
	}
	if j.next == nil {
		return false
	}
	// The first file was not filled, to keep Open quick, so its syncs are the slow kind.
	return !j.current.fits(2*batchBytes) || j.current.number == j.firstOpened && j.next.written == j.next.size
}

// roll ends the current file with a write of its own, and moves to the next.
func (j *Journal) roll() error {
	if j.awaitPreparation(); j.next == nil {
		next, err := j.pool.prepare(j.current.number + 1)
		if err != nil {
			return fmt.Errorf("prepare the next journal file: %w", err)
		}
		j.next = next
	}
	if err := j.mark(kindEnd); err != nil {
		return err
	}
	j.advance()
	return nil
}

// advance moves to the next file, once the end record of the current one is synced.
func (j *Journal) advance() {
	ended := j.current
	j.current, j.next, j.triedAhead = j.next, nil, false
	j.hasData, j.recovered = false, false
	_ = ended.Close() // All of it is synced, so an error could lose nothing.
	j.pool.retire(usedFile{number: ended.number, written: max(ended.written, ended.offset)})
}

// prepareAhead starts on the next file if it will be wanted. It tries once for
// each file: after a failure, roll tries again and reports the error.
func (j *Journal) prepareAhead() {
	if j.triedAhead || j.next != nil || j.appends < appendsBeforePreparing && j.current.offset < j.current.size/2 {
		return
	}
	result, number := make(chan preparation, 1), j.current.number+1
	j.preparing, j.triedAhead = result, true
	j.pool.hurry.Store(false)
	go func() {
		f, err := j.pool.prepare(number)
		result <- preparation{f, err}
	}()
}

// awaitPreparation hurries the background work, if there is any, and takes its result.
func (j *Journal) awaitPreparation() {
	j.pool.hurry.Store(true)
	if j.preparing != nil {
		j.takePreparation()
	}
}

func (j *Journal) takePreparation() {
	result := <-j.preparing
	j.next, j.preparing = result.file, nil
	if result.err != nil {
		j.logger.Warn("could not prepare the next journal file ahead of time", "error", result.err)
	}
}
