package broker

import (
	"errors"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

// These translate between the place of a group with leases and that of a group with offsets.

// Offsets returns, for each of a topic's first queues, the oldest offset that the group has yet to
// finish with. It may wait as State does.
func (g *Group) Offsets(queues int) ([]Offset, error) {
	start, err := g.Position()
	if err != nil {
		return nil, err
	}
	offsets := make([]Offset, queues)
	for q := range offsets {
		if offsets[q], err = g.topic.searchQueue(Queue(q), func(r *Record) bool { return r.Seq < start.Seq }); err != nil {
			return nil, err
		}
	}
	seen := map[Queue]bool{}
	for earlier := start.Earlier.Iterator(); earlier.HasNext() && len(seen) < queues; {
		if err := g.topic.Get(Seq(earlier.Next()), func(r *Record) {
			if int(r.Queue) < queues {
				offsets[r.Queue], seen[r.Queue] = min(offsets[r.Queue], r.Offset), true
			}
		}); err != nil && !errors.Is(err, ErrNoMessage) {
			return nil, err
		}
	}
	return offsets, nil
}

// StartAt returns the start of a group that wants each queue from an offset on, and the whole of any
// queue past the list. It reads what lies between the queue furthest behind and the one furthest ahead.
func (t *Topic) StartAt(offsets []Offset) (Start, error) {
	start := Start{Seq: 1, Earlier: roaring64.New()}
	oldest := Seq(never)
	for q := range Queue(MaxQueues) {
		first, end := t.QueueRange(q)
		from := first
		if int(q) < len(offsets) {
			from = min(max(offsets[q], first), end)
		}
		wanted := t.log.Summary().Last + 1
		if err := t.ReadQueue(q, from, func(r *Record) bool { wanted = r.Seq; return false }); err != nil {
			return Start{}, err
		}
		oldest = min(oldest, wanted)
		if from > first {
			start.Seq = max(start.Seq, wanted)
		}
	}
	err := t.Read(min(oldest, start.Seq), func(r *Record) bool {
		if r.Seq < start.Seq && (int(r.Queue) >= len(offsets) || r.Offset >= offsets[r.Queue]) {
			start.Earlier.Add(uint64(r.Seq))
		}
		return r.Seq < start.Seq
	})
	return start, err
}
