package segment

import (
	"errors"
	"slices"
	"sort"

	"github.com/RoaringBitmap/roaring/v2"
)

// ErrMoved means that compaction or retention took a file from under a View. A new view will do.
var ErrMoved = errors.New("the log changed during the read")

// View is a log's messages from some sequence on, as they were at one moment. Taking one is cheap,
// and asking it may read the disk.
type View struct {
	log   *Log
	parts []viewPart
}

type viewPart struct {
	segment    *segment
	from, next Seq
	live       *roaring.Bitmap
}

// View returns the messages from first through last.
func (l *Log) View(first, last Seq) View {
	l.mu.Lock()
	defer l.mu.Unlock()
	first, last = max(first, l.First), min(last, l.Last)
	v := View{log: l}
	for _, s := range l.segmentsFrom(first) {
		p := viewPart{segment: s, from: max(first, s.First), next: min(last+1, s.Next)}
		if p.from >= p.next {
			break
		}
		if s.live != nil {
			p.live = s.live.Clone()
		}
		v.parts = append(v.parts, p)
	}
	return v
}

// selected returns the slots of the part's messages that the filter selects.
func (v View) selected(p viewPart, f Filter) (*roaring.Bitmap, error) {
	s := p.segment
	slots := roaring.New()
	slots.AddRange(uint64(s.slot(p.from)), uint64(s.slot(p.next)))
	if p.live != nil {
		slots.And(p.live)
	}
	if len(f) == 0 || slots.IsEmpty() {
		return slots, nil
	}
	matching, err := v.log.matchesIn(s, f, true)
	if err != nil {
		if v.log.isDropped(s) {
			err = ErrMoved
		}
		return nil, err
	}
	slots.And(matching)
	return slots, nil
}

// Count returns how many of the view's messages the filter selects.
func (v View) Count(f Filter) (count uint64, err error) {
	for _, p := range v.parts {
		slots, err := v.selected(p, f)
		if err != nil {
			return 0, err
		}
		count += slots.GetCardinality()
	}
	return count, nil
}

// FromEnd returns the sequence of the nth newest message that the filter selects, counting from 1,
// or zero if there are fewer.
func (v View) FromEnd(f Filter, n uint64) (Seq, error) {
	for _, p := range slices.Backward(v.parts) {
		slots, err := v.selected(p, f)
		if err != nil {
			return 0, err
		}
		count := slots.GetCardinality()
		if n <= count {
			slot, err := slots.Select(uint32(count - n))
			return p.segment.First + Seq(slot), err
		}
		n -= count
	}
	return 0, nil
}

// Has reports whether the view holds the message with this sequence.
func (v View) Has(seq Seq) bool {
	i := sort.Search(len(v.parts), func(i int) bool { return v.parts[i].next > seq })
	if i == len(v.parts) || seq < v.parts[i].from {
		return false
	}
	p := v.parts[i]
	return p.live == nil || p.live.Contains(p.segment.slot(seq))
}
