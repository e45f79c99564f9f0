package segment

import "slices"

// Remove takes out a message that was read from the log, and reports whether it was still there.
func (l *Log) Remove(r *Record) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.Seq == l.First && l.Messages > 0 {
		l.Starts[r.Queue] = r.Offset + 1
	}
	return l.remove(r.Seq, l.SizeOf(r))
}

// RemoveUnread is Remove for a caller that knows the message's Size without reading it.
func (l *Log) RemoveUnread(seq Seq, size uint64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.remove(seq, size)
}

func (l *Log) remove(seq Seq, size uint64) bool {
	s, found := l.nextLive(seq)
	if s == nil || found != seq {
		return false
	}
	if seq != l.First {
		s.trackHoles(l.First)
	}
	if s.live != nil {
		s.live.Remove(s.slot(seq))
	}
	s.Messages--
	s.Bytes -= size
	l.Messages--
	l.Bytes -= size
	l.touch(s)
	l.removals.Add(1)
	if s.Messages == 0 && s.Sealed {
		l.drop(s)
	}
	if seq == l.First {
		l.advanceFirst(seq + 1)
	}
	return true
}

func (l *Log) advanceFirst(seq Seq) {
	l.First = seq
	_, l.First = l.nextLive(seq)
	if l.Messages == 0 {
		l.First = l.Last + 1
		copy(l.Starts, l.Ends)
	}
}

// Erase asks that the file which held a removed message be rewritten without it, soon after the
// next checkpoint.
func (l *Log) Erase(seq Seq) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if from := l.segmentsFrom(seq); len(from) > 0 && from[0].First <= seq {
		from[0].Erase = true
		l.touch(from[0])
	}
}

// Span is a run of a log's oldest messages that can be removed without being read.
type Span struct {
	// Last and LastTime are at or above those of its newest message.
	Last            Seq
	LastTime        int64
	Messages, Bytes uint64
	// Ends holds each queue's next offset after the span. It must not be changed.
	Ends []Offset
}

// OldestSpan returns the span that RemoveOldestSpan would remove, if there is one.
func (l *Log) OldestSpan() (Span, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.segments) == 0 || !l.segments[0].Sealed {
		return Span{}, false
	}
	s := l.segments[0]
	return Span{Last: s.Next - 1, LastTime: s.LastTime, Messages: s.Messages, Bytes: s.Bytes, Ends: s.Ends}, true
}

// RemoveOldestSpan removes what OldestSpan has just returned.
func (l *Log) RemoveOldestSpan() {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.segments[0]
	l.Messages -= s.Messages
	l.Bytes -= s.Bytes
	copy(l.Starts, s.Ends)
	l.drop(s)
	l.advanceFirst(s.Next)
}

// Clear removes every message.
func (l *Log) Clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clear()
}

func (l *Log) clear() {
	l.sealActive()
	for _, s := range slices.Backward(l.segments) {
		l.retire(s)
	}
	l.segments, l.Messages, l.Bytes = nil, 0, 0
	l.advanceFirst(l.Last + 1)
	l.touch(nil)
}

// Delete empties the log for good. Its rows and folder go with the next checkpoint.
func (l *Log) Delete() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clear()
	l.deleted = true
}
