package segment

import "sort"

// near returns a sequence at or shortly before the first record that is wanted, given tests for
// whether a segment ends past it and whether a mark is not past it.
func (l *Log) near(endsPast func(*segment) bool, reached func(*mark) bool) Seq {
	l.mu.Lock()
	i := sort.Search(len(l.segments), func(i int) bool { return endsPast(l.segments[i]) })
	if i == len(l.segments) {
		defer l.mu.Unlock()
		return l.Last + 1
	}
	s := l.segments[i]
	l.mu.Unlock()
	return l.locate(s, reached).Seq
}

// SeqAt returns the sequence of the oldest message stored at or after a time, or else the next
// sequence to be used.
func (l *Log) SeqAt(time int64) (Seq, error) {
	c := l.Cursor(l.near(
		func(s *segment) bool { return s.LastTime >= time },
		func(m *mark) bool { return m.Time < time }))
	defer c.Release()
	for {
		r, err := c.Peek()
		if r == nil || r.Time >= time {
			return c.Position(), err
		}
		c.Advance()
	}
}

// ReadQueue visits a queue's messages from an offset on, until visit returns false or there are no
// more. Each record is valid during its visit.
func (l *Log) ReadQueue(q Queue, from Offset, visit func(*Record) bool) error {
	_, end := l.QueueRange(q)
	c := l.Cursor(0)
	defer c.Release()
	// Walking past other queues' records is cheaper than a look-up, up to a point.
	const lookUpAfterBytes = 2 * blockBytes
	passedBytes := lookUpAfterBytes
	for from < end {
		if passedBytes >= lookUpAfterBytes {
			c.Seek(max(c.Position(), l.near(
				func(s *segment) bool { return !s.Sealed || offsetOf(s.Ends, q) > from },
				func(m *mark) bool { return offsetOf(m.Ends, q) <= from })))
			passedBytes = 0
		}
		r, err := c.Peek()
		if r == nil {
			return err
		}
		if r.Queue != q || r.Offset < from {
			passedBytes += r.encodedBytes()
		} else if from, passedBytes = r.Offset+1, 0; !visit(r) {
			return nil
		}
		c.Advance()
	}
	return nil
}
