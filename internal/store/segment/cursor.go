package segment

// farSeqs is the distance past which a cursor looks a sequence up instead of walking to it.
const farSeqs = 256

// Cursor reads a log in order, passing over holes. It is for one goroutine at a time, and keeps its
// place across Release, so that a reader that comes back for more needs no look-up.
type Cursor struct {
	w window
	// next is the lowest sequence wanted. The window yields nothing below at.
	next, at Seq
	// target holds next, and has no hole from there to liveUntil, as of the log's count of removals.
	target    *segment
	liveUntil Seq
	removals  uint64
	// rare means that Find's last use of a table saved it a long walk.
	rare bool
}

// Cursor returns a cursor at seq.
func (l *Log) Cursor(seq Seq) Cursor { return Cursor{w: window{log: l}, next: seq} }

// Position returns the lowest sequence that the cursor may yield next.
func (c *Cursor) Position() Seq { return c.next }

// Seek moves the cursor, in either direction.
func (c *Cursor) Seek(seq Seq) {
	if seq < c.next {
		c.liveUntil = 0
	}
	c.next = seq
}

// Advance moves past the record that Peek returned.
func (c *Cursor) Advance() {
	c.next++
	c.at = c.next
	c.w.skip()
}

// Release gives back the cursor's memory, and so ends the validity of the last record.
func (c *Cursor) Release() { c.w.release() }

// Peek returns the oldest message at or after the cursor's position, or nil if there is none. The
// record is valid until the next Peek or Release.
func (c *Cursor) Peek() (*Record, error) {
	for {
		if !c.settle() {
			return nil, nil
		}
		r, err := c.walk()
		if err == nil {
			return r, nil
		}
		if !c.w.log.isDropped(c.target) {
			return nil, c.w.log.store.report(err)
		}
		// The file went away under the reader, and its messages with it or to another.
	}
}

// settle moves the position past holes, and reports whether there is a message there.
func (c *Cursor) settle() bool {
	l := c.w.log
	if c.next < c.liveUntil && c.removals == l.removals.Load() {
		return true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	c.removals = l.removals.Load()
	c.target, c.next = l.nextLive(c.next)
	switch {
	case c.target == nil:
		c.liveUntil = 0
		return false
	case c.target.live == nil:
		c.liveUntil = c.target.Next
	default:
		c.liveUntil = c.next + 1
	}
	return true
}

func (c *Cursor) walk() (*Record, error) {
	w := &c.w
	lost := w.segment != c.target || c.next < c.at
	located, moved := false, false
	for {
		if lost || !located && c.next > c.at && (c.next-c.at > farSeqs || !w.loaded()) {
			m := w.log.locate(c.target, func(m *mark) bool { return m.Seq <= c.next })
			if lost || m.Position > w.position {
				w.moveTo(c.target, m.Position)
				c.at, moved = m.Seq, true
			}
			lost, located = false, true
		}
		if moved {
			// Until the message is reached, nothing says that the reader wants more than this block.
			w.readBytes = 0
		}
		r, err := w.peek()
		switch {
		case err != nil:
			return nil, err
		case r == nil || r.Seq > c.next:
			return nil, w.corrupt("a message is missing")
		case r.Seq == c.next:
			c.at = r.Seq
			return r, nil
		}
		c.at = r.Seq + 1
		w.skip()
	}
}

// Get moves to seq and returns that message, as Peek does, or nil if it is not in the log.
func (c *Cursor) Get(seq Seq) (*Record, error) {
	c.Seek(seq)
	if !c.settle() || c.next != seq {
		return nil, nil
	}
	r, err := c.Peek()
	if r == nil || r.Seq != seq {
		return nil, err
	}
	return r, nil
}

func (l *Log) isDropped(s *segment) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return s.dropped
}
