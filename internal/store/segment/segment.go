package segment

import (
	"math"

	"github.com/RoaringBitmap/roaring/v2"
)

// number names a segment's files. It is never reused within a log.
type number uint64

// extent is what a checkpoint records of a segment.
type extent struct {
	Number number
	// First and Next bound the sequences that the file may hold.
	First, Next Seq
	LastTime    int64
	Length      int64
	// Ends holds each queue's next offset after this segment. It is set by sealing.
	Ends []Offset
	// Messages and Bytes count what has not been removed.
	Messages, Bytes uint64
	Sealed          bool
	// Erase asks for compaction however little it would save.
	Erase bool
}

// segment is guarded by its log's mutex. Number and First never change.
type segment struct {
	extent
	// live holds seq-First of each message still there. It is nil if there is no hole past the
	// log's first message.
	live *roaring.Bitmap
	// tail is the end of the file, as far as it is in memory. All that comes before it is written.
	tail []*chunk

	// checkpointed is the Length in the last checkpoint that was begun.
	checkpointed int64
	// durable means that a finished checkpoint has the segment as sealed.
	durable bool
	changed bool
	dropped bool
}

// maxSpan bounds Next-First, so that a sequence fits a bitmap.
const maxSpan = math.MaxInt32

func (s *segment) slot(seq Seq) uint32 { return uint32(seq - s.First) }

// trackHoles makes live explicit, given the log's first sequence.
func (s *segment) trackHoles(first Seq) {
	if s.live != nil {
		return
	}
	// AddRange would give run containers, in which each removal shifts all later runs.
	s.live = roaring.New()
	slots := make([]uint32, 0, s.Messages)
	for seq := max(first, s.First); seq < s.Next; seq++ {
		slots = append(slots, s.slot(seq))
	}
	s.live.AddMany(slots)
}

// nextLive returns the lowest sequence at or after seq that is no hole. The log's first sequence
// must not be above seq.
func (s *segment) nextLive(seq Seq) (Seq, bool) {
	seq = max(seq, s.First)
	if seq >= s.Next {
		return 0, false
	}
	if s.live == nil {
		return seq, true
	}
	return s.nextIn(s.live, seq)
}

func (s *segment) nextIn(slots *roaring.Bitmap, seq Seq) (Seq, bool) {
	if slots.Contains(s.slot(seq)) {
		return seq, true
	}
	slot := slots.NextValue(s.slot(seq))
	return s.First + Seq(slot), slot >= 0
}

// countFrom counts the members of slots that stand for seq or more.
func (s *segment) countFrom(slots *roaring.Bitmap, seq Seq) uint64 {
	if seq <= s.First {
		return slots.GetCardinality()
	}
	return slots.GetCardinality() - slots.Rank(s.slot(seq-1))
}

// garbageBytes estimates what compaction would free.
func (s *segment) garbageBytes() int64 {
	// A record is at most this much larger than its message's Size.
	const framingBytes = 10
	return s.Length - int64(s.Bytes+framingBytes*s.Messages)
}
