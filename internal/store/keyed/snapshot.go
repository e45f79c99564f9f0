package keyed

import (
	"errors"
	"slices"
	"strings"

	"example.com/tribus/internal/store/index"
	"example.com/tribus/internal/store/varint"
)

// Snapshot is the keys of a table that start with some text, as they were at one moment.
type Snapshot[V any] struct {
	codec       *Codec[V]
	prefixBytes int
	cached      []Entry[V]
	rows        *index.Range
}

// Snapshot returns a snapshot, whose Each must then be called. Values are copied shallowly.
func (t *Table[V]) Snapshot(keyPrefix string) (*Snapshot[V], error) {
	s := &Snapshot[V]{codec: t.codec, prefixBytes: len(t.prefix)}
	for key, e := range t.entries {
		if strings.HasPrefix(key, keyPrefix) {
			s.cached = append(s.cached, *e)
		}
	}
	if !t.spilled {
		return s, nil
	}
	from := append(t.prefix, keyPrefix...)
	var err error
	s.rows, err = t.space.index.Range(from, index.PrefixEnd(from))
	return s, err
}

// Each visits the keys in order until visit returns false, and ends the snapshot. It does not need
// the space's mutex. A key is valid during its visit.
func (s *Snapshot[V]) Each(visit func(key []byte, value V) bool) error {
	slices.SortFunc(s.cached, func(a, b Entry[V]) int { return strings.Compare(a.key, b.key) })
	more := true
	visitCached := func() {
		if e := s.cached[0]; e.Present {
			more = visit([]byte(e.key), e.Value)
		}
		s.cached = s.cached[1:]
	}

	var err, malformed error
	if s.rows != nil {
		err = s.rows.Each(func(key, row []byte) bool {
			key = key[s.prefixBytes:]
			for more && len(s.cached) > 0 && s.cached[0].key < string(key) {
				visitCached()
			}
			if !more || len(s.cached) > 0 && s.cached[0].key == string(key) {
				return more
			}
			r := varint.NewReader(row)
			value := s.codec.Read(r)
			malformed = r.Err()
			more = malformed == nil && visit(key, value)
			return more
		})
	}
	for err == nil && more && len(s.cached) > 0 {
		visitCached()
	}
	return errors.Join(err, malformed)
}
