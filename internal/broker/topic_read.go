package broker

import (
	"errors"

	"example.com/tribus/internal/store/segment"
)

// TopicState is what a topic holds at one moment.
type TopicState struct {
	// First is the oldest message, or Last+1 if there is none. Last is the newest sequence used.
	First, Last Seq
	// LastTime is in Unix nanoseconds.
	LastTime        int64
	Messages, Bytes uint64
	Subjects        uint64
	// Held counts the messages that are in no queue yet.
	Held uint64
	// Groups counts those with leases.
	Groups int
}

// State returns what the topic holds. It reads no file.
func (t *Topic) State() TopicState {
	t.shard.mu.Lock()
	defer t.shard.mu.Unlock()
	s := t.log.Summary()
	return TopicState{
		First: s.First, Last: s.Last, LastTime: s.LastTime, Messages: s.Messages, Bytes: s.Bytes,
		Subjects: t.Subjects, Held: t.held.Summary().Messages, Groups: len(t.groups.byID),
	}
}

// SourcePosition returns the last AppendOptions.Source.Seq that the topic took from a source.
func (t *Topic) SourcePosition(source string) Seq {
	t.shard.mu.Lock()
	defer t.shard.mu.Unlock()
	return t.Sources[source]
}

// NextSeq returns the sequence of the oldest message at or after seq. It reads no file.
func (t *Topic) NextSeq(seq Seq) (Seq, bool) { return t.log.Next(seq) }

// Read visits the messages from a sequence on, until visit returns false or there are no more. Each
// record is valid during its visit.
func (t *Topic) Read(from Seq, visit func(*Record) bool) error {
	return t.ReadMatching(nil, from, visit)
}

// ReadMatching is Read for the messages that a filter selects.
func (t *Topic) ReadMatching(f Filter, from Seq, visit func(*Record) bool) error {
	t.shard.mu.Lock()
	first, last, err := t.bounds(f)
	t.shard.mu.Unlock()
	if err != nil {
		return err
	}
	c := t.log.Cursor(max(from, first))
	defer c.Release()
	for {
		r, err := c.Find(f, last)
		if r == nil || !visit(r) {
			return err
		}
		c.Advance()
	}
}

// Get visits one message, or returns ErrNoMessage.
func (t *Topic) Get(seq Seq, visit func(*Record)) error { return get(t.log, seq, visit) }

func get(l *segment.Log, seq Seq, visit func(*Record)) error {
	c := l.Cursor(seq)
	defer c.Release()
	r, err := c.Get(seq)
	if err != nil {
		return err
	}
	if r == nil {
		return ErrNoMessage
	}
	visit(r)
	return nil
}

// GetLast visits the newest message that a filter selects, or returns ErrNoMessage.
func (t *Topic) GetLast(f Filter, visit func(*Record)) error {
	for {
		seq, err := t.LastSeq(f, never)
		if err != nil {
			return err
		}
		// The message may be replaced between the two steps, and the subject is then not empty.
		if err := t.Get(seq, visit); seq == 0 || !errors.Is(err, ErrNoMessage) {
			return err
		}
	}
}

// LastSeq returns the newest message through a sequence that a filter selects, or zero.
func (t *Topic) LastSeq(f Filter, through Seq) (Seq, error) {
	for {
		t.shard.mu.Lock()
		seq, older, err := t.lastMatch(f, through)
		t.shard.mu.Unlock()
		if older != nil {
			seq, err = older.FromEnd(f, 1)
		}
		if !errors.Is(err, segment.ErrMoved) {
			return seq, err
		}
	}
}

// Count returns how many messages at or after a sequence a filter selects.
func (t *Topic) Count(f Filter, from Seq) (uint64, error) {
	for {
		t.shard.mu.Lock()
		count := t.counter(f, from)
		t.shard.mu.Unlock()
		if n, err := count(); !errors.Is(err, segment.ErrMoved) {
			return n, err
		}
	}
}

// SeqAt returns the oldest message stored at or after a time in Unix nanoseconds, or else the next
// sequence to be used.
func (t *Topic) SeqAt(time int64) (Seq, error) { return t.log.SeqAt(time) }

// QueueRange returns a queue's oldest offset and its next one.
func (t *Topic) QueueRange(q Queue) (start, end Offset) { return t.log.QueueRange(q) }

// ReadQueue is Read for one queue, from an offset on.
func (t *Topic) ReadQueue(q Queue, from Offset, visit func(*Record) bool) error {
	return t.log.ReadQueue(q, from, visit)
}

// OffsetAt returns the offset of a queue's oldest message stored at or after a time in Unix
// nanoseconds, or else its next offset.
func (t *Topic) OffsetAt(q Queue, time int64) (Offset, error) {
	return t.searchQueue(q, func(r *Record) bool { return r.Time < time })
}

// searchQueue returns the offset of a queue's first message that is not early, or else its next offset.
func (t *Topic) searchQueue(q Queue, isEarly func(*Record) bool) (Offset, error) {
	low, high := t.QueueRange(q)
	for low < high {
		middle := low + (high-low)/2
		early := false
		if err := t.ReadQueue(q, middle, func(r *Record) bool { early = isEarly(r); return false }); err != nil {
			return 0, err
		}
		if early {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low, nil
}

// FindKey returns up to limit messages that have a key (see message.Message.Keys) and were stored
// within two times in Unix nanoseconds, newest first.
func (t *Topic) FindKey(key []byte, from, through int64, limit int) ([]Seq, error) {
	return t.log.FindKey(key, from, through, limit)
}

// Notify calls wake once, when the topic has used a sequence or is deleted: before Notify returns,
// if that is so already, and otherwise under the rules for Submit's done. A wake that is already on
// its way may still come after stop.
func (t *Topic) Notify(seq Seq, wake func()) (stop func()) {
	t.shard.mu.Lock()
	return t.waiters.add(t.shard, func() bool { return t.Deleted() || t.log.Summary().Last >= seq }, wake)
}

// NotifyQueue is Notify for a queue's offset.
func (t *Topic) NotifyQueue(q Queue, offset Offset, wake func()) (stop func()) {
	t.shard.mu.Lock()
	return t.waiters.add(t.shard, func() bool {
		_, end := t.log.QueueRange(q)
		return t.Deleted() || end > offset
	}, wake)
}
