package index

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// Batch is a list of changes, applied in order. Its methods copy their arguments.
// It belongs to one goroutine at a time, and needs no closing.
type Batch struct {
	changes pebble.Batch
	err     error // the first change that was refused; Commit returns it
}

// NewBatch returns an empty batch.
func (*Index) NewBatch() *Batch { return new(Batch) }

// Set gives key a value.
func (b *Batch) Set(key, value []byte) { b.note(b.changes.Set(key, value, nil)) }

// Delete removes key, if it is there.
func (b *Batch) Delete(key []byte) { b.note(b.changes.Delete(key, nil)) }

// DeletePrefix removes every key that starts with prefix. The prefix must have a
// byte other than 0xFF, or the range would have no end and Commit refuses it.
func (b *Batch) DeletePrefix(prefix []byte) {
	if end := PrefixEnd(prefix); end != nil {
		b.note(b.changes.DeleteRange(prefix, end, nil))
	} else {
		b.note(errors.New("cannot delete a prefix that is empty or all 0xFF"))
	}
}

func (b *Batch) note(err error) { b.err = cmp.Or(b.err, err) }

// PrefixEnd returns the first key after all that start with prefix, or nil if there is none.
func PrefixEnd(prefix []byte) []byte {
	for i, c := range slices.Backward(prefix) {
		if c != 0xFF {
			end := bytes.Clone(prefix[:i+1])
			end[i]++
			return end
		}
	}
	return nil
}
