package segment

import (
	"cmp"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
)

// LogID names a log's folder. It is never reused.
type LogID uint64

// Summary is the logical state of a log, which replay reproduces whatever the files look like.
type Summary struct {
	// First is the oldest message, or Last+1 if there is none. Last is the newest sequence used.
	First, Last     Seq
	LastTime        int64
	Messages, Bytes uint64
}

// head is what a checkpoint records of a log, beside its segments.
type head struct {
	Summary
	// Starts is a lower bound on each queue's oldest offset, and exact while messages leave oldest
	// first. Ends is each queue's next offset.
	Starts, Ends []Offset
	NextNumber   number
}

// Log is one sequence of messages. Any goroutine may read it; see invariant 1 for changing it.
type Log struct {
	store     *Store
	id        LogID
	rowPrefix []byte
	// volatile logs are never synced or recorded, so they are gone after a restart.
	volatile bool

	// removals tells cursors that what they knew to be live may no longer be.
	removals atomic.Uint64

	mu sync.Mutex // guards the fields below, and the segments
	head
	segments []*segment
	// active is the last of segments while it is not sealed.
	active *segment
	// buffered are the segments that have a tail, oldest first.
	buffered []*segment
	// dropped awaits the next checkpoint.
	dropped []*segment
	changed bool
	deleted bool
}

// SizeOf returns what a record counts for in the log's Bytes.
func (l *Log) SizeOf(r *Record) uint64 {
	if l.volatile {
		return r.MemorySize()
	}
	return r.Size()
}

// Summary returns the log's state.
func (l *Log) Summary() Summary {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.head.Summary
}

// QueueRange returns a queue's oldest offset and its next one.
func (l *Log) QueueRange(q Queue) (start, end Offset) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return offsetOf(l.Starts, q), offsetOf(l.Ends, q)
}

func offsetOf(offsets []Offset, q Queue) Offset {
	if int(q) < len(offsets) {
		return offsets[q]
	}
	return 0
}

func withQueue(offsets []Offset, q Queue) []Offset {
	if missing := int(q) + 1 - len(offsets); missing > 0 {
		return append(offsets, make([]Offset, missing)...)
	}
	return offsets
}

// Append copies r into the log and sets its Offset, and its Seq if that is zero. Any other Seq must
// be above every earlier one, and those it passes over are holes. r.Time is raised, if need be, to
// that of the message before.
func (l *Log) Append(r *Record) {
	l.mu.Lock()
	if r.Seq == 0 {
		r.Seq = l.Last + 1
	} else if r.Seq <= l.Last {
		panic("segment: sequence reused")
	}
	if int(r.Queue) >= len(l.Ends) {
		l.Starts, l.Ends = withQueue(l.Starts, r.Queue), withQueue(l.Ends, r.Queue)
	}
	r.Time = max(r.Time, l.LastTime)
	r.Offset = l.Ends[r.Queue]

	s := l.active
	if s == nil || s.Length >= l.store.segmentBytes || r.Seq-s.First >= maxSpan {
		s = l.roll(r.Seq)
	}
	if r.Seq != s.Next {
		s.trackHoles(l.First)
	}
	if s.live != nil {
		s.live.Add(s.slot(r.Seq))
	}
	l.buffer(s, r)

	size := l.SizeOf(r)
	s.Next, s.LastTime = r.Seq+1, r.Time
	s.Messages++
	s.Bytes += size
	if l.Messages == 0 {
		l.First = r.Seq
	}
	l.Last, l.LastTime = r.Seq, r.Time
	l.Messages++
	l.Bytes += size
	l.Ends[r.Queue]++
	l.touch(s)
	l.mu.Unlock()
}

// Skip uses up every sequence through last without storing anything.
func (l *Log) Skip(last Seq, time int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.Last, l.LastTime = max(l.Last, last), max(l.LastTime, time)
	if l.Messages == 0 {
		l.First = l.Last + 1
	}
	l.touch(nil)
}

func (l *Log) roll(first Seq) *segment {
	l.sealActive()
	l.active = &segment{extent: extent{Number: l.NextNumber, First: first, Next: first}}
	l.NextNumber++
	l.segments = append(l.segments, l.active)
	return l.active
}

func (l *Log) sealActive() {
	s := l.active
	if s == nil {
		return
	}
	l.active = nil
	s.Sealed, s.Ends = true, slices.Clone(l.Ends)
	l.touch(s)
	if s.Messages == 0 {
		l.drop(s)
	}
}

func (l *Log) drop(s *segment) {
	l.segments = slices.DeleteFunc(l.segments, func(other *segment) bool { return other == s })
	l.retire(s)
}

func (l *Log) retire(s *segment) {
	s.dropped = true
	l.dropped = append(l.dropped, s)
	l.removals.Add(1)
	l.touch(nil)
}

// touch notes that the next checkpoint must record the log, and s if it is not nil.
func (l *Log) touch(s *segment) {
	if s != nil {
		s.changed = true
	}
	if !l.changed {
		l.changed = true
		l.store.noteChanged(l)
	}
}

// segmentsFrom returns the segments that may hold seq or anything later.
func (l *Log) segmentsFrom(seq Seq) []*segment {
	if n := len(l.segments); n > 0 && l.segments[n-1].First <= seq && seq < l.segments[n-1].Next {
		return l.segments[n-1:]
	}
	return l.segments[sort.Search(len(l.segments), func(i int) bool { return l.segments[i].Next > seq }):]
}

// nextLive finds the oldest message at or after seq. The segment is nil if there is none.
func (l *Log) nextLive(seq Seq) (*segment, Seq) {
	seq = max(seq, l.First)
	for _, s := range l.segmentsFrom(seq) {
		if found, ok := s.nextLive(seq); ok {
			return s, found
		}
	}
	return nil, max(seq, l.Last+1)
}

// Next returns the sequence of the oldest message at or after seq.
func (l *Log) Next(seq Seq) (Seq, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s, found := l.nextLive(seq)
	return found, s != nil
}

// Has reports whether the message with this sequence is in the log.
func (l *Log) Has(seq Seq) bool {
	found, ok := l.Next(seq)
	return ok && found == seq
}

// CountFrom returns how many messages have a sequence of seq or more.
func (l *Log) CountFrom(seq Seq) uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	seq = max(seq, l.First)
	if seq > l.Last {
		return 0
	}
	if l.Messages == uint64(l.Last+1-l.First) {
		return uint64(l.Last + 1 - seq)
	}
	var count uint64
	for _, s := range l.segmentsFrom(seq) {
		switch {
		case seq <= s.First:
			count += s.Messages
		case s.live == nil:
			count += uint64(s.Next - seq)
		default:
			count += s.countFrom(s.live, seq)
		}
	}
	return count
}

func bySequence(a, b *segment) int { return cmp.Compare(a.First, b.First) }
