package segment

import (
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"

	"example.com/tribus/internal/subject"
)

// Filter selects the messages whose subject matches any of its patterns. An empty one selects all.
type Filter []string

// Matches reports whether the filter selects a subject.
func (f Filter) Matches(s []byte) bool {
	for _, pattern := range f {
		if subject.Matches(pattern, s) {
			return true
		}
	}
	return len(f) == 0
}

// matches is the slots of a segment's records, holes included, that a filter selects. Once cached
// it does not change.
type matches struct {
	slots *roaring.Bitmap
	// scanned is the position up to which the segment is covered.
	scanned int64
}

// matchesIn answers from the segment's table. Failing that it scans, if it may, or returns nil.
func (l *Log) matchesIn(s *segment, f Filter, mayScan bool) (*roaring.Bitmap, error) {
	l.mu.Lock()
	length := s.Length
	l.mu.Unlock()

	key := cacheKey{l.id, s.Number, fmt.Sprintf("matches %q", []string(f))}
	m, _ := l.store.cache.get(key, nil).(matches)
	if m.scanned >= length {
		return m.slots, nil
	}
	if stored := l.storedMatches(s, f); stored != nil {
		m = matches{slots: stored, scanned: length}
	} else if !mayScan {
		return nil, nil
	} else {
		slots := roaring.New()
		if m.slots != nil {
			slots = m.slots.Clone()
		}
		scanned, err := l.scan(s, m.scanned, func(r *Record, position int64) bool {
			if f.Matches(r.Subject) {
				slots.Add(s.slot(r.Seq))
			}
			return position < length
		})
		if err != nil {
			return nil, err
		}
		m = matches{slots: slots, scanned: scanned}
	}
	const overheadBytes = 256
	l.store.cache.put(key, m, overheadBytes+len(key.what)+int(m.slots.GetSizeInBytes()))
	return m.slots, nil
}

// Find moves to the oldest message up to last that the filter selects, and returns it as Peek does.
// If there is none it returns nil, and the cursor is past last.
func (c *Cursor) Find(f Filter, last Seq) (*Record, error) {
	// A table is worth consulting only once the subject has shown itself to be rare.
	const rareAfter = 64
	for misses := 0; ; misses++ {
		if misses == 0 && c.rare || misses%rareAfter == rareAfter-1 {
			from := c.next
			c.leap(f, last)
			c.rare = c.next-from >= rareAfter
		}
		if c.next > last || !c.settle() || c.next > last {
			return nil, nil
		}
		r, err := c.Peek()
		if r == nil || r.Seq > last {
			return nil, err
		}
		if f.Matches(r.Subject) {
			return r, nil
		}
		c.Advance()
	}
}

// leap moves as far towards the next match as tables allow.
func (c *Cursor) leap(f Filter, last Seq) {
	l := c.w.log
	for len(f) > 0 && c.next <= last && c.settle() {
		s := c.target
		if !l.isDurable(s) {
			return
		}
		slots, _ := l.matchesIn(s, f, false)
		if slots == nil {
			return
		}
		seq, found := s.nextIn(slots, c.next)
		if found && l.Has(seq) {
			c.next = seq
			return
		}
		if found {
			c.next = seq + 1
		} else {
			c.next = s.Next
		}
	}
}
