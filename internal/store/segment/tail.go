package segment

import (
	"slices"
	"sort"
)

const (
	// chunkBytes is the unit in which appended records are kept in memory and written.
	chunkBytes = 64 << 10
	// firstChunkBytes keeps a quiet log's buffer small.
	firstChunkBytes = 512
	// keptChunks is how many written chunks a log keeps for readers just behind its end.
	keptChunks = 8
)

// chunk is a run of whole records at the end of a segment. Readers keep slices of data without a
// lock, so it is only ever appended to, and never reused.
type chunk struct {
	mark
	data []byte
	// written counts the bytes of data that are in the file.
	written int
}

// buffer adds r to the segment's tail.
func (l *Log) buffer(s *segment, r *Record) {
	size := r.encodedBytes()
	var c *chunk
	if n := len(s.tail); n > 0 {
		c = s.tail[n-1]
	}
	if c == nil || cap(c.data)-len(c.data) < size {
		c = l.makeRoom(s, c, r)
	}
	c.data = appendRecord(c.data, l.id, r)
	s.Length = c.Position + int64(len(c.data))
}

func (l *Log) makeRoom(s *segment, last *chunk, r *Record) *chunk {
	size := r.encodedBytes()
	if last != nil && len(last.data)+size <= chunkBytes {
		grown := make([]byte, len(last.data), min(chunkBytes, 4*(len(last.data)+size)))
		copy(grown, last.data)
		l.store.noteBuffered(cap(grown) - cap(last.data))
		last.data = grown
		return last
	}

	capacity := firstChunkBytes
	if len(l.buffered) > 0 {
		capacity = chunkBytes
		l.store.wantWrite(l)
	}
	c := &chunk{
		mark: mark{Seq: r.Seq, Time: r.Time, Position: s.Length, Ends: slices.Clone(l.Ends)},
		data: make([]byte, 0, max(capacity, fileHeaderBytes+size)),
	}
	if s.Length == 0 {
		c.data = appendFileHeader(c.data)
	}
	if len(s.tail) == 0 {
		if len(l.buffered) == 0 {
			l.store.noteBuffering(l)
		}
		l.buffered = append(l.buffered, s)
	}
	s.tail = append(s.tail, c)
	l.store.noteBuffered(cap(c.data))
	return c
}

// inMemory returns the bytes from position to the end of their chunk. If they are on disk instead,
// it returns nil and the position at which the disk's part ends.
func (s *segment) inMemory(position int64) (data []byte, diskEnd int64) {
	if len(s.tail) == 0 {
		return nil, s.Length
	}
	i := sort.Search(len(s.tail), func(i int) bool { return s.tail[i].Position > position })
	if i == 0 {
		return nil, s.tail[0].Position
	}
	c := s.tail[i-1]
	return c.data[position-c.Position:], 0
}

// unwritten is a part of a chunk on its way to the file.
type unwritten struct {
	segment *segment
	chunk   *chunk
	from    int
	data    []byte
}

// writeTail writes the log's full chunks, or all of them, and lets go of those no longer needed.
// The caller holds the store's writing mutex.
func (l *Log) writeTail(all bool) error {
	parts := l.unwrittenParts(all)
	for _, p := range parts {
		if err := l.store.files.write(l.id, p.segment.Number, p.data, p.chunk.Position+int64(p.from)); err != nil {
			return err
		}
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range parts {
		p.chunk.written = p.from + len(p.data)
	}
	keep := keptChunks
	if all {
		keep = 0
	}
	l.releaseChunks(keep)
	return nil
}

func (l *Log) unwrittenParts(all bool) (parts []unwritten) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.buffered {
		for i, c := range s.tail {
			filling := s == l.active && i == len(s.tail)-1
			if c.written < len(c.data) && (all || !filling) {
				parts = append(parts, unwritten{segment: s, chunk: c, from: c.written, data: c.data[c.written:]})
			}
		}
	}
	return parts
}

// releaseChunks forgets written chunks, oldest first, until keep are left.
func (l *Log) releaseChunks(keep int) {
	held := 0
	for _, s := range l.buffered {
		held += len(s.tail)
	}
	for ; held > keep; held-- {
		s := l.buffered[0]
		c := s.tail[0]
		if c.written < len(c.data) {
			return
		}
		l.store.noteBuffered(-cap(c.data))
		s.tail[0] = nil
		if s.tail = s.tail[1:]; len(s.tail) == 0 {
			s.tail = nil
			l.buffered = slices.Delete(l.buffered, 0, 1)
		}
	}
	if held == 0 {
		l.store.noteDrained(l)
	}
}
