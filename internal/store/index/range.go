package index

import (
	"cmp"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"example.com/tribus/internal/store/varint"
)

var errInterrupted = errors.New("the index was reopened during a scan")

// Range is the rows between two keys, as they were when it was made.
type Range struct {
	index *Index
	of    *instance
	iter  *pebble.Iterator
}

// Range returns the rows from one key up to another, which is left out. A nil bound is no bound.
// The range's Each must then be called.
func (x *Index) Range(from, to []byte) (*Range, error) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if x.current == nil {
		return nil, x.absence
	}
	bounds := pebble.IterOptions{UpperBound: to}
	if len(from) > 0 {
		bounds.LowerBound = from
	}
	iter, err := x.current.db.NewIter(&bounds)
	if err != nil {
		return nil, x.describe(err)
	}
	x.current.iterators.Store(iter, nil)
	return &Range{index: x, of: x.current, iter: iter}, nil
}

// Each visits the rows in order until visit returns false, and ends the range. Key and value are
// valid only during the call. No lock is held then, so visit may use the index.
func (r *Range) Each(visit func(key, value []byte) bool) error {
	var page []byte
	for step, more := r.iter.First, true; more; step = r.iter.Next {
		var err error
		if page, more, err = r.read(page[:0], step); err != nil {
			return err
		}
		for rows := varint.NewReader(page); rows.More(); {
			if !visit(rows.Bytes(), rows.Bytes()) {
				return r.close()
			}
		}
	}
	return r.close()
}

// read copies some rows to page, the first of which is where step leads.
func (r *Range) read(page []byte, step func() bool) (_ []byte, more bool, _ error) {
	const pageBytes = 16 << 10
	r.index.mu.RLock()
	defer r.index.mu.RUnlock()
	if r.index.current != r.of {
		return nil, false, errInterrupted
	}
	for ; len(page) < pageBytes; step = r.iter.Next {
		if !step() {
			return page, false, nil
		}
		value, err := r.iter.ValueAndErr()
		if err != nil {
			return page, false, nil // Closing the iterator returns it.
		}
		page = varint.AppendBytes(varint.AppendBytes(page, r.iter.Key()), value)
	}
	return page, true, nil
}

func (r *Range) close() error {
	r.index.mu.RLock()
	defer r.index.mu.RUnlock()
	if r.index.current != r.of {
		return errInterrupted
	}
	r.of.iterators.Delete(r.iter)
	return r.index.describe(r.iter.Close())
}

// Scan visits the rows whose keys start with prefix, as Each does. It stops at the first error from
// visit, and returns it.
func (x *Index) Scan(prefix []byte, visit func(key, value []byte) error) error {
	rows, err := x.Range(prefix, PrefixEnd(prefix))
	if err != nil {
		return err
	}
	var visitErr error
	err = rows.Each(func(key, value []byte) bool {
		visitErr = visit(key, value)
		return visitErr == nil
	})
	return cmp.Or(visitErr, err)
}
