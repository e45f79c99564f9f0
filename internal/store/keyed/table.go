package keyed

import (
	"slices"

	"example.com/tribus/internal/store/index"
	"example.com/tribus/internal/store/varint"
)

// Codec turns a table's values into index rows and back.
type Codec[V any] struct {
	Append func(dst []byte, v *V) []byte
	Read   func(r *varint.Reader) V
}

// Entry is a key's place in a table. It is valid until the space's mutex is released.
type Entry[V any] struct {
	Value V
	key   string
	// Present is false for a key that has no value.
	Present bool
	dirty   bool
	// indexed is false if the index certainly has no row for the key.
	indexed bool
}

// Table maps keys to values, under one prefix of the index.
type Table[V any] struct {
	space  *Space
	codec  *Codec[V]
	prefix []byte

	entries map[string]*Entry[V]
	// recent spares a topic with one subject the cost of hashing it.
	recent *Entry[V]
	dirty  []*Entry[V]
	// spilled means that the index may have keys which entries lacks.
	spilled bool
	// rows means that the index may have any row of this table, and stale that it must drop them.
	rows, stale bool
	changed     bool

	filtering
}

// NewTable returns a table. stored says whether the index has rows under prefix.
func NewTable[V any](s *Space, codec *Codec[V], prefix []byte, stored bool) *Table[V] {
	return &Table[V]{space: s, codec: codec, prefix: slices.Clip(prefix), spilled: stored, rows: stored}
}

func (t *Table[V]) cachedEntry(key []byte) *Entry[V] {
	if e := t.recent; e != nil && e.key == string(key) {
		return e
	}
	t.recent = t.entries[string(key)]
	return t.recent
}

// Get returns a key's value, and caches nothing.
func (t *Table[V]) Get(key []byte) (value V, present bool, err error) {
	if e := t.cachedEntry(key); e != nil {
		return e.Value, e.Present, nil
	}
	return t.read(key)
}

func (t *Table[V]) read(key []byte) (value V, present bool, err error) {
	if !t.spilled || !t.mayBeIndexed(key) {
		return value, false, nil
	}
	row, found, err := t.space.index.Get(append(t.prefix, key...))
	if !found {
		t.noteMiss(t.space, t.prefix)
		return value, false, err
	}
	r := varint.NewReader(row)
	value = t.codec.Read(r)
	return value, true, r.Err()
}

// Load returns a key's entry, to be changed and passed to Put or Delete.
func (t *Table[V]) Load(key []byte) (*Entry[V], error) {
	if e := t.cachedEntry(key); e != nil {
		return e, nil
	}
	value, present, err := t.read(key)
	if err != nil {
		return nil, err
	}
	if t.entries == nil {
		t.entries = map[string]*Entry[V]{}
		t.space.holding[t] = struct{}{}
	}
	e := &Entry[V]{Value: value, key: string(key), Present: present, indexed: present}
	t.entries[e.key], t.recent = e, e
	t.space.cached++
	return e, nil
}

// Put records an entry's Value.
func (t *Table[V]) Put(e *Entry[V]) {
	e.Present = true
	if !e.dirty {
		t.markDirty(e)
	}
}

// Delete removes an entry's value.
func (t *Table[V]) Delete(e *Entry[V]) {
	var none V
	e.Value, e.Present = none, false
	if !e.dirty {
		t.markDirty(e)
	}
}

func (t *Table[V]) markDirty(e *Entry[V]) {
	e.dirty = true
	t.dirty = append(t.dirty, e)
	t.space.dirty++
	t.markChanged()
}

func (t *Table[V]) markChanged() {
	if !t.changed {
		t.changed = true
		t.space.changed = append(t.space.changed, t)
	}
}

// Clear removes every key.
func (t *Table[V]) Clear() {
	t.Forget()
	if t.rows {
		t.rows, t.stale = false, true
		t.markChanged()
	}
}

// Forget gives up the table's memory, and leaves its rows to a new table.
func (t *Table[V]) Forget() {
	t.space.cached -= len(t.entries)
	t.space.dirty -= len(t.dirty)
	delete(t.space.holding, t)
	t.entries, t.recent, t.dirty, t.spilled = nil, nil, nil, false
	t.dropFilter(t.space)
}

func (t *Table[V]) cut(batch *index.Batch) {
	if t.stale {
		batch.DeletePrefix(t.prefix)
	}
	key := slices.Clone(t.prefix)
	var row []byte
	for _, e := range t.dirty {
		key = append(key[:len(t.prefix)], e.key...)
		if e.Present {
			row = t.codec.Append(row[:0], &e.Value)
			batch.Set(key, row)
			t.rows = true
		} else if e.indexed {
			batch.Delete(key)
		}
		e.dirty, e.indexed = false, e.Present
	}
	t.dirty, t.stale, t.changed = nil, false, false
}

func (t *Table[V]) evict(keep float64) {
	// A new map, because an old one keeps its size. Its random order picks the survivors.
	quota := int(keep * float64(len(t.entries)))
	kept := make(map[string]*Entry[V], quota+len(t.dirty))
	for key, e := range t.entries {
		switch {
		case e.dirty:
			kept[key] = e
		case !e.Present:
		case quota > 0:
			kept[key] = e
			quota--
		default:
			t.spilled = true
			t.remember(key)
		}
	}
	t.space.cached -= len(t.entries) - len(kept)
	t.entries, t.recent = kept, nil
	if len(kept) == 0 {
		t.entries = nil
		delete(t.space.holding, t)
	}
}
