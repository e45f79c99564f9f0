package broker

import (
	"crypto/sha256"
	"time"

	"example.com/tribus/internal/store/keyed"
	"example.com/tribus/internal/store/varint"
)

// seenID is a topic's row for a message id.
type seenID struct {
	seq  Seq
	time int64
}

var seenIDCodec = keyed.Codec[seenID]{
	Append: func(dst []byte, s *seenID) []byte { return varint.Append(varint.Append(dst, s.seq), s.time) },
	Read:   func(r *varint.Reader) seenID { return seenID{Seq(r.Uint()), r.Int()} },
}

// idGenerations tracks a topic's two tables of ids. One takes new ids for the length of the window,
// and the other holds those of the window before. Ids are so forgotten a table at a time, with no
// work for each.
type idGenerations struct {
	Current int
	// Since is when the current table was empty.
	Since int64
	Used  [2]bool
}

// idKey keeps rows small whatever a publisher calls an id. No short id is as long as a digest.
func idKey(id []byte) []byte {
	const longest = 48
	if len(id) <= longest {
		return id
	}
	digest := sha256.Sum256(id)
	return append(make([]byte, longest+1-len(digest), longest+1), digest[:]...)
}

// idsExpireAt returns when rotateIDs next has something to forget.
func (t *Topic) idsExpireAt(window time.Duration) int64 {
	if t.IDs.Used == [2]bool{} {
		return never
	}
	return after(t.IDs.Since, window)
}

func (a *applier) rotateIDs(t *Topic, window time.Duration) {
	g := &t.IDs
	if a.now < after(g.Since, window) {
		return
	}
	g.Current = 1 - g.Current
	t.ids[g.Current].Clear()
	g.Used[g.Current] = false
	g.Since = a.now
}

// earlierWithID returns the message that was stored with an id within the window, if there is one.
func (a *applier) earlierWithID(t *Topic, window time.Duration, id []byte) (Seq, bool) {
	if len(id) == 0 || window == 0 {
		return 0, false
	}
	a.rotateIDs(t, window)
	for i, table := range t.ids {
		if !t.IDs.Used[i] {
			continue
		}
		var seen seenID
		var present bool
		a.mustRead(func() (err error) { seen, present, err = table.Get(idKey(id)); return err })
		if present && a.now < after(seen.time, window) {
			return seen.seq, true
		}
	}
	return 0, false
}

func (a *applier) rememberID(t *Topic, window time.Duration, id []byte, seq Seq) {
	if len(id) == 0 || window == 0 {
		return
	}
	table := t.ids[t.IDs.Current]
	e := load(a, table, idKey(id))
	e.Value = seenID{seq, a.now}
	table.Put(e)
	t.IDs.Used[t.IDs.Current] = true
}
