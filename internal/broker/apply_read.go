package broker

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"example.com/tribus/internal/store/disk"
	"example.com/tribus/internal/store/varint"
)

func isCorruption(err error) bool {
	return errors.Is(err, disk.ErrCorrupt) || errors.Is(err, varint.ErrMalformed)
}

func isDamage(err error) bool {
	var version *disk.VersionError
	return isCorruption(err) || errors.As(err, &version)
}

// mustRead repeats a read of the index until it works. Apply cannot go on without the answer.
func (a *applier) mustRead(read func() error) {
	if err := a.broker.persist("read the index", read, isDamage); err != nil {
		panic(halt{err})
	}
}

// retry repeats a read of a topic's messages that failed, and returns an error only if one is damaged.
func (a *applier) retry(t *Topic, read func() error) error {
	err := a.broker.persist("read stored messages", read, isDamage)
	if err != nil {
		a.acceptDamage(t, err)
	}
	return err
}

// maxDamagedPlaces is how much damage a topic may have before the broker stops.
const maxDamagedPlaces = 1024

// acceptDamage halts unless apply may go on without a message.
//
// Damage is the one thing outside the journal that changes what apply decides, so a topic lists what
// apply has met, and a checkpoint records that at once. Damage that a replay meets and the list lacks
// may be younger than the record in hand. Going on could then undo what was acknowledged. A node of
// a cluster never goes on: it would differ from the others, which can give it a whole copy.
func (a *applier) acceptDamage(t *Topic, err error) {
	var corrupt *disk.CorruptError
	if !errors.As(err, &corrupt) || a.broker.replication != nil {
		panic(halt{err})
	}
	folder, file := filepath.Split(corrupt.File)
	place := fmt.Sprintf("%s/%s@%d", filepath.Base(folder), file, corrupt.Offset)
	if slices.Contains(t.Damaged, place) {
		return
	}
	if !a.live || len(t.Damaged) == maxDamagedPlaces {
		panic(halt{err})
	}
	t.Damaged = append(t.Damaged, place)
	a.broker.checkpoints.request()
	a.broker.logger.Error("a stored message is damaged, and is kept as it is", "topic", t.Name(), "error", err)
}

// read returns what a cursor finds. Apply cannot remove or move a message that is damaged, so that
// gives nil, and the message is kept.
func (a *applier) read(t *Topic, find func() (*Record, error)) *Record {
	r, err := find()
	if err != nil {
		err = a.retry(t, func() (err error) { r, err = find(); return err })
	}
	a.damage = err
	return r
}

// get returns a topic's message, valid until the topic's cursor is next used.
func (a *applier) get(t *Topic, seq Seq) *Record {
	return a.read(t, func() (*Record, error) { return t.cursor.Get(seq) })
}

// each visits the messages from first through last that a filter selects, until visit returns false.
// visit may change the topic.
func (a *applier) each(t *Topic, f Filter, first, last Seq, visit func(*Record) bool) {
	c := t.log.Cursor(first)
	defer c.Release()
	for {
		r := a.read(t, func() (*Record, error) { return c.Find(f, last) })
		if r == nil || !visit(r) {
			return
		}
		c.Advance()
	}
}
