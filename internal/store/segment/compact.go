package segment

import (
	"errors"
	"slices"

	"example.com/tribus/internal/store/disk"
)

// worthCompacting reports whether a segment is mostly holes. The oldest one is given longer, since
// in a queue that is being drained it is about to go whole.
func (l *Log) worthCompacting(s *segment) bool {
	garbage := s.garbageBytes()
	switch {
	case s.Erase:
		return true
	case garbage < l.store.segmentBytes/16:
		return false
	case s == l.segments[0]:
		return garbage >= s.Length-s.Length/8
	default:
		return garbage >= s.Length/2
	}
}

// compact copies a sealed segment's messages to a new file, which takes its place. The next
// checkpoint syncs and records that file, and only then is the old one unlinked.
func (l *Log) compact(old *segment) error {
	l.mu.Lock()
	old.trackHoles(l.First)
	l.removals.Add(1)
	live := old.live.Clone()
	n := l.NextNumber
	l.NextNumber++
	l.mu.Unlock()

	length, err := l.copyRecords(old, n, func(r *Record) bool { return live.Contains(old.slot(r.Seq)) })

	j := l.store.janitor
	l.mu.Lock()
	replaced := err == nil && !old.dropped && !j.putOff(l.id, func() { j.compact(l, old) })
	if replaced {
		s := &segment{extent: old.extent, live: old.live}
		s.Number, s.Length = n, length
		// A message that was removed during the copy is in the new file.
		s.Erase = old.Erase && old.Messages < live.GetCardinality()
		l.segments[slices.Index(l.segments, old)] = s
		l.touch(s)
		l.retire(old)
	}
	l.mu.Unlock()

	if !replaced {
		err = errors.Join(err, l.store.files.remove(l.id, n))
	}
	return err
}

func (l *Log) copyRecords(from *segment, to number, keep func(*Record) bool) (length int64, err error) {
	buf := appendFileHeader(make([]byte, 0, maxReadBytes))
	flush := func() {
		err = l.store.files.write(l.id, to, buf, length)
		length, buf = length+int64(len(buf)), buf[:0]
	}
	_, scanErr := l.scan(from, 0, func(r *Record, _ int64) bool {
		if keep(r) {
			buf = appendRecord(slices.Grow(buf, r.encodedBytes()), l.id, r)
		}
		if len(buf) >= maxReadBytes {
			flush()
		}
		return err == nil
	})
	if err == nil && scanErr == nil {
		flush()
	}
	return length, errors.Join(err, scanErr)
}

func isDamage(err error) bool { return errors.Is(err, disk.ErrCorrupt) }
