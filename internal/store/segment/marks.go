package segment

import (
	"slices"
	"sort"
	"sync"
)

// blockBytes is the distance between marks, and so the most that a look-up reads in vain.
const blockBytes = 16 << 10

// mark is an entry of a segment's sparse index: the record at Position.
type mark struct {
	Seq      Seq
	Time     int64
	Position int64
	// Ends is above each queue's earlier offsets in the segment, and not above its later ones.
	Ends []Offset
}

// marks is a sparse index of a segment, which scanning can extend.
type marks struct {
	mu      sync.Mutex
	list    []mark
	ends    []Offset
	scanned int64
}

func (m *marks) add(r *Record, position int64) {
	// With many queues, marks are large and so they are made rarer.
	const bytesPerQueue = 1 << 10
	if n := len(m.list); n == 0 || position-m.list[n-1].Position >= int64(max(blockBytes, bytesPerQueue*len(m.ends))) {
		m.list = append(m.list, mark{Seq: r.Seq, Time: r.Time, Position: position, Ends: slices.Clone(m.ends)})
	}
	m.ends = withQueue(m.ends, r.Queue)
	m.ends[r.Queue] = r.Offset + 1
}

func (m *marks) cost() int {
	const markBytes, offsetBytes, overheadBytes = 48, 8, 256
	return overheadBytes + cap(m.list)*(markBytes+offsetBytes*len(m.ends))
}

// locate returns the segment's last mark for which reached holds, or the start of the segment.
// Once reached is false for a mark, it must be false for all later ones.
func (l *Log) locate(s *segment, reached func(*mark) bool) mark {
	l.mu.Lock()
	i := sort.Search(len(s.tail), func(i int) bool { return !reached(&s.tail[i].mark) })
	if i > 0 {
		defer l.mu.Unlock()
		return s.tail[i-1].mark
	}
	_, diskEnd := s.inMemory(-1)
	l.mu.Unlock()

	found := mark{Seq: s.First}
	if diskEnd <= blockBytes {
		return found
	}
	m := l.marksOf(s)
	m.mu.Lock()
	defer m.mu.Unlock()
	goOn := func() bool { return len(m.list) == 0 || reached(&m.list[len(m.list)-1]) }
	if m.scanned < diskEnd && goOn() {
		// Damage ends the scan. A reader that needs what lies past it meets it again, and reports it.
		m.scanned, _ = l.scan(s, m.scanned, func(r *Record, position int64) bool {
			m.add(r, position)
			return position < diskEnd && goOn()
		})
		l.store.cache.put(l.marksKey(s), m, m.cost())
	}
	if i := sort.Search(len(m.list), func(i int) bool { return !reached(&m.list[i]) }); i > 0 {
		found = m.list[i-1]
	}
	return found
}

func (l *Log) marksKey(s *segment) cacheKey { return cacheKey{l.id, s.Number, "marks"} }

func (l *Log) marksOf(s *segment) *marks {
	if m, ok := l.store.cache.get(l.marksKey(s), nil).(*marks); ok {
		return m
	}
	m := l.storedMarks(s)
	if m == nil {
		m = new(marks)
	}
	l.store.cache.put(l.marksKey(s), m, m.cost())
	return m
}
