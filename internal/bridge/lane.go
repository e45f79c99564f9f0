package bridge

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
)

// A record is a message in a queue.
type record struct {
	// stored is in Unix milliseconds.
	position, stored int64
	mark             mark
	// unreleased marks a message that the source will act on later, and that would act again if copied.
	unreleased bool
	// message is in the protocol's own form.
	message any
}

// A queue is messages in order of position, which may have gaps.
type queue interface {
	// bounds returns the position of the oldest message, and that of the next to come.
	bounds(ctx context.Context) (first, end int64, err error)
	// read returns some of the messages from a position on, with none left out in
	// between, and the position to go on from. The caller needs none from end on.
	read(ctx context.Context, from, end int64) (records []record, next int64, err error)
}

// A target is a queue at the destination.
type target interface {
	queue
	// write appends copies that have the records' marks, and returns how many. Whatever
	// happens, none is stored unless all before it are.
	write(ctx context.Context, records []record) (int, error)
	// place returns the first position that a group has not finished.
	place(ctx context.Context, group string) (int64, error)
	// move sets that.
	move(ctx context.Context, group string, position int64) error
}

// A source is a queue at the source, as a survey found it.
type source struct {
	queue
	name string
	// The messages from first up to end are to be copied.
	first, end int64
	// places has the first position that each group has not finished.
	places map[string]int64
}

// A lane is one queue at the destination, and those that are copied into it.
type lane struct {
	part
	target  target
	sources []*source
	groups  []string

	bridge *Bridge
	*memory
}

// A memory saves a lane from finding out in each round what it knew in the last.
type memory struct {
	// next has the first position of each source that is not copied yet.
	next map[string]int64
	// carried has each source's places, as they were when the groups were last moved.
	carried map[string]map[string]int64
}

func (l *lane) origin(s *source) string { return l.bridge.opts.Name + " " + s.name }

// batches yields the records from one position up to another, as they are read.
func batches(ctx context.Context, q queue, from, end int64) iter.Seq2[[]record, error] {
	return func(yield func([]record, error) bool) {
		for from < end {
			records, next, err := q.read(ctx, from, end)
			if err == nil && next <= from {
				err = fmt.Errorf("there is nothing to read at position %d, though the queue went on to %d", from, end)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			records = slices.DeleteFunc(records, func(r record) bool { return r.position >= end })
			if from = next; len(records) > 0 && !yield(records, nil) {
				return
			}
		}
	}
}

// resume finds out where each source is to go on.
func (l *lane) resume(ctx context.Context) error {
	if l.next == nil {
		l.next, l.carried = make(map[string]int64), make(map[string]map[string]int64)
	}
	for _, s := range l.sources {
		if next, known := l.next[s.name]; !known || next > s.end {
			last, err := l.lastMark(ctx, l.origin(s))
			if l.next[s.name] = 0; err == nil && last != (mark{}) {
				l.next[s.name], err = last.position+1, checkOriginal(ctx, s, last)
			}
			if err != nil {
				return err
			}
		}
		l.next[s.name] = max(l.next[s.name], s.first)
	}
	l.count(0)
	return nil
}

// lastMark reads ever longer stretches, from the end back, as others may have written since.
func (l *lane) lastMark(ctx context.Context, origin string) (last mark, _ error) {
	first, end, err := l.target.bounds(ctx)
	for stretch := int64(1); err == nil && end > first && last == (mark{}); end, stretch = end-stretch, 4*stretch {
		for records, err := range batches(ctx, l.target, max(end-stretch, first), end) {
			if err != nil {
				return last, err
			}
			for _, r := range records {
				if r.mark.origin == origin {
					last = r.mark
				}
			}
		}
	}
	return last, err
}

// checkOriginal refuses to go on from the mark of another queue with the same name,
// which would leave out this one's first messages.
func checkOriginal(ctx context.Context, s *source, last mark) error {
	differs := last.position >= s.end
	for records, err := range batches(ctx, s, last.position, min(last.position+1, s.end)) {
		if err != nil {
			return err
		}
		differs = records[0].stored != last.stored
	}
	if differs {
		return lastingf("the destination has copies from another %s, or from before it was made anew; give this bridge a name of its own", s.name)
	}
	return nil
}

func (l *lane) count(copied int) {
	var remaining int64
	for _, s := range l.sources {
		remaining += max(s.end-l.next[s.name], 0)
	}
	l.bridge.progress.update(l.part, func(r *TopicReport) { r.Queues, r.Copied, r.Remaining = 1, r.Copied+int64(copied), remaining })
}

// catchUp copies what the survey found, and then moves the groups.
func (l *lane) catchUp(ctx context.Context) error {
	changed := false
	for _, s := range l.sources {
		changed = changed || l.next[s.name] < s.end || !maps.Equal(s.places, l.carried[s.name])
		if err := l.copy(ctx, s); err != nil {
			return err
		}
	}
	if !changed {
		return nil
	}
	err := l.moveGroups(ctx)
	for _, s := range l.sources {
		l.carried[s.name] = s.places
	}
	return err
}

func (l *lane) copy(ctx context.Context, s *source) error {
	for records, err := range batches(ctx, s, l.next[s.name], s.end) {
		if err != nil {
			return fmt.Errorf("the source: %w", err)
		}
		records = slices.DeleteFunc(records, func(r record) bool { return r.unreleased })
		for i, r := range records {
			records[i].mark = mark{l.origin(s), r.position, r.stored}
		}
		for len(records) > 0 {
			written, err := l.target.write(ctx, records)
			if written > 0 {
				l.next[s.name], records = records[written-1].position+1, records[written:]
				l.count(written)
			}
			if err != nil {
				return fmt.Errorf("cannot copy message %d of %s: %w", records[0].position, s.name, err)
			}
		}
	}
	l.next[s.name] = max(l.next[s.name], s.end)
	l.count(0)
	return nil
}
