package broker

import (
	"bytes"
	"errors"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"example.com/tribus/internal/store/keyed"
	"example.com/tribus/internal/store/segment"
	"example.com/tribus/internal/store/varint"
	"example.com/tribus/internal/subject"
)

// subjectState is a topic's row for a subject that has messages.
type subjectState struct {
	count uint64
	// first and last bound the subject's messages. Either may have been removed since.
	first, last Seq
	// oldest lists the subject's oldest messages, so that MaxPerSubject can remove them unread.
	oldest []sizedSeq
}

type sizedSeq struct {
	seq  Seq
	size uint64
}

// maxOldest covers the longest history of a key-value bucket, and the message that overflows it.
const maxOldest = 65

var subjectCodec = keyed.Codec[subjectState]{
	Append: func(dst []byte, s *subjectState) []byte {
		dst = varint.AppendAll(dst, s.count, uint64(s.first), uint64(s.last-s.first), uint64(len(s.oldest)))
		for _, m := range s.oldest {
			dst = varint.AppendAll(dst, uint64(m.seq-s.first), m.size)
		}
		return dst
	},
	Read: func(r *varint.Reader) subjectState {
		s := subjectState{count: r.Uint(), first: Seq(r.Uint())}
		s.last = s.first + Seq(r.Uint())
		for range r.Count() {
			s.oldest = append(s.oldest, sizedSeq{s.first + Seq(r.Uint()), r.Uint()})
		}
		return s
	},
}

type subjectEntry = keyed.Entry[subjectState]

func load[V any](a *applier, table *keyed.Table[V], key []byte) *keyed.Entry[V] {
	e, err := table.Load(key)
	if err != nil {
		a.mustRead(func() (err error) { e, err = table.Load(key); return err })
	}
	return e
}

func (t *Topic) addToSubject(e *subjectEntry, r *Record, limited bool) {
	s := &e.Value
	if !e.Present {
		t.Subjects++
		s.first = r.Seq
	}
	if limited && uint64(len(s.oldest)) == s.count && len(s.oldest) < maxOldest {
		s.oldest = append(s.oldest, sizedSeq{r.Seq, t.log.SizeOf(r)})
	}
	s.count++
	s.last = r.Seq
	t.subjects.Put(e)
}

// removeFromSubject takes away count messages, which are the one with seq or all through seq.
func (t *Topic) removeFromSubject(e *subjectEntry, seq Seq, count uint64) {
	s := &e.Value
	if s.count -= count; s.count == 0 {
		t.Subjects--
		t.subjects.Delete(e)
		return
	}
	if len(s.oldest) > 0 {
		s.oldest = slices.DeleteFunc(s.oldest, func(m sizedSeq) bool { return m.seq == seq })
	}
	switch {
	case len(s.oldest) > 0:
		s.first = s.oldest[0].seq
	case seq == s.first || count > 1:
		s.first = max(s.first, seq+1)
	}
	if uint64(len(s.oldest)) == s.count {
		s.last = s.oldest[len(s.oldest)-1].seq
	}
	t.subjects.Put(e)
}

// eachOnSubject visits a subject's messages, oldest first. visit may remove them.
func (a *applier) eachOnSubject(t *Topic, name []byte, s subjectState, visit func(*Record) bool) {
	// A subject that is no plain pattern cannot be looked up, so every message is looked at.
	var f Filter
	if subject.IsLiteral(string(name)) {
		f = Filter{string(name)}
	}
	a.each(t, f, s.first, s.last, func(r *Record) bool { return !bytes.Equal(r.Subject, name) || visit(r) })
}

// oldestOnSubject fails only if the message is damaged.
func (a *applier) oldestOnSubject(t *Topic, name []byte, e *subjectEntry) (sizedSeq, bool) {
	s := &e.Value
	if len(s.oldest) == 0 {
		a.eachOnSubject(t, name, *s, func(r *Record) bool {
			s.oldest = append(s.oldest, sizedSeq{r.Seq, t.log.SizeOf(r)})
			return uint64(len(s.oldest)) < min(s.count, maxOldest)
		})
		if len(s.oldest) == 0 {
			return sizedSeq{}, false
		}
		t.subjects.Put(e)
	}
	return s.oldest[0], true
}

// literal returns the one subject that a filter selects, if that is what it does.
func literal(f Filter) ([]byte, bool) {
	if len(f) == 1 && subject.IsLiteral(f[0]) {
		return []byte(f[0]), true
	}
	return nil, false
}

// bounds returns sequences between which lies every message that a filter selects. Like lastMatch
// and counter, it needs the shard's mutex held.
func (t *Topic) bounds(f Filter) (first, last Seq, err error) {
	if name, ok := literal(f); ok {
		s, _, err := t.subjects.Get(name)
		return max(s.first, 1), s.last, err
	}
	s := t.log.Summary()
	return s.First, s.Last, nil
}

// lastMatch returns the newest message through a sequence that a filter selects, or else a view in
// which to look for it.
func (t *Topic) lastMatch(f Filter, through Seq) (Seq, *segment.View, error) {
	first, last, err := t.bounds(f)
	if err != nil || min(last, through) < first {
		return 0, nil, err
	}
	if _, exact := literal(f); (exact && last <= through || len(f) == 0) && t.log.Has(min(last, through)) {
		return min(last, through), nil, nil
	}
	view := t.log.View(first, min(last, through))
	return 0, &view, nil
}

// counter returns a function, to be called without the mutex, that says how many messages at or
// after a sequence a filter selects now.
func (t *Topic) counter(f Filter, from Seq) func() (uint64, error) {
	known := func(n uint64, err error) func() (uint64, error) {
		return func() (uint64, error) { return n, err }
	}
	if len(f) == 0 {
		return known(t.log.CountFrom(from), nil)
	}
	last := Seq(never)
	if name, ok := literal(f); ok {
		s, _, err := t.subjects.Get(name)
		if err != nil || from <= s.first {
			return known(s.count, err)
		}
		last = s.last
	}
	view := t.log.View(from, last)
	return func() (uint64, error) { return view.Count(f) }
}

// subjectRows returns a snapshot that has the row of each subject a filter selects, among others.
func (t *Topic) subjectRows(f Filter) (*keyed.Snapshot[subjectState], error) {
	prefix := ""
	for i, pattern := range f {
		next := subject.LiteralPrefix(pattern)
		if i == 0 {
			prefix = next
		}
		for len(next) < len(prefix) || next[:len(prefix)] != prefix {
			prefix = prefix[:len(prefix)-1]
		}
	}
	return t.subjects.Snapshot(prefix)
}

// EachSubject visits, in order, each subject that a filter selects and its number of messages, until
// visit returns false. A subject is valid during its visit.
func (t *Topic) EachSubject(f Filter, visit func(subject []byte, messages uint64) bool) error {
	t.shard.mu.Lock()
	rows, err := t.subjectRows(f)
	t.shard.mu.Unlock()
	if err != nil {
		return err
	}
	return rows.Each(func(name []byte, s subjectState) bool { return !f.Matches(name) || visit(name, s.count) })
}

// LastPerSubject returns where a group starts if it is to have the newest message of each subject
// that a filter selects, and all that comes later.
func (t *Topic) LastPerSubject(f Filter) (Start, error) {
	if t.Config().MaxPerSubject == 1 {
		return Start{}, nil
	}
	if _, ok := literal(f); ok {
		seq, err := t.LastSeq(f, never)
		return Start{Seq: seq}, err
	}
	for {
		if start, err := t.lastPerSubject(f); !errors.Is(err, segment.ErrMoved) {
			return start, err
		}
	}
}

func (t *Topic) lastPerSubject(f Filter) (Start, error) {
	t.shard.mu.Lock()
	start := Start{Seq: t.log.Summary().Last + 1, Earlier: roaring64.New()}
	view := t.log.View(0, never)
	rows, err := t.subjectRows(f)
	t.shard.mu.Unlock()
	if err != nil {
		return Start{}, err
	}
	var lookUpErr error
	err = rows.Each(func(name []byte, s subjectState) bool {
		if !f.Matches(name) {
			return true
		}
		if !view.Has(s.last) {
			s.last, lookUpErr = t.lastOnSubject(view, name, s)
		}
		if s.last > 0 {
			start.Earlier.Add(uint64(s.last))
		}
		return lookUpErr == nil
	})
	return start, errors.Join(err, lookUpErr)
}

// lastOnSubject finds a subject's newest message, when the one that its row names is gone.
func (t *Topic) lastOnSubject(view segment.View, name []byte, s subjectState) (last Seq, err error) {
	if subject.IsLiteralBytes(name) {
		return view.FromEnd(Filter{string(name)}, 1)
	}
	err = t.Read(s.first, func(r *Record) bool {
		if r.Seq < s.last && bytes.Equal(r.Subject, name) {
			last = r.Seq
		}
		return r.Seq < s.last
	})
	return last, err
}
