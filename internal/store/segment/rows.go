package segment

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2"

	"example.com/tribus/internal/store/varint"
)

// Rows is where a checkpoint is recorded. A log has a row for its head, under its prefix, and one
// for each segment, under its prefix and the segment's number.
type Rows interface {
	Set(key, value []byte)
	Delete(key []byte)
}

// WriteRows records the checkpoint.
func (c *Checkpoint) WriteRows(rows Rows) {
	for _, lc := range c.logs {
		l := lc.log
		if l.volatile {
			continue
		}
		for _, s := range lc.dropped {
			rows.Delete(l.segmentKey(s.Number))
		}
		if lc.deleted {
			rows.Delete(l.rowPrefix)
			continue
		}
		rows.Set(l.rowPrefix, appendHead(nil, lc.head))
		for _, s := range lc.segments {
			rows.Set(l.segmentKey(s.extent.Number), appendSegment(nil, s.extent, s.live))
		}
	}
}

func (l *Log) segmentKey(n number) []byte {
	return binary.BigEndian.AppendUint64(slices.Clip(l.rowPrefix), uint64(n))
}

func appendOffsets(dst []byte, offsets []Offset) []byte {
	dst = varint.Append(dst, len(offsets))
	for _, o := range offsets {
		dst = varint.Append(dst, o)
	}
	return dst
}

func readOffsets(r *varint.Reader) (offsets []Offset) {
	for range r.Count() {
		offsets = append(offsets, Offset(r.Uint()))
	}
	return offsets
}

func appendHead(dst []byte, h head) []byte {
	dst = varint.AppendAll(dst, uint64(h.First), uint64(h.Last), uint64(h.LastTime), h.Messages, h.Bytes, uint64(h.NextNumber))
	return appendOffsets(appendOffsets(dst, h.Starts), h.Ends)
}

func readHead(r *varint.Reader) head {
	return head{
		Summary:    Summary{First: Seq(r.Uint()), Last: Seq(r.Uint()), LastTime: r.Int(), Messages: r.Uint(), Bytes: r.Uint()},
		NextNumber: number(r.Uint()), Starts: readOffsets(r), Ends: readOffsets(r),
	}
}

func appendSegment(dst []byte, e extent, live *roaring.Bitmap) []byte {
	dst = varint.AppendAll(dst, uint64(e.Number), uint64(e.First), uint64(e.Next), uint64(e.LastTime), uint64(e.Length), e.Messages, e.Bytes)
	dst = appendOffsets(varint.AppendBool(varint.AppendBool(dst, e.Sealed), e.Erase), e.Ends)
	if live == nil {
		return dst
	}
	encoded, _ := live.ToBytes() // Writing to memory cannot fail.
	return varint.AppendBytes(dst, encoded)
}

func readSegment(r *varint.Reader) (*segment, error) {
	s := &segment{extent: extent{
		Number: number(r.Uint()), First: Seq(r.Uint()), Next: Seq(r.Uint()), LastTime: r.Int(), Length: r.Int(),
		Messages: r.Uint(), Bytes: r.Uint(), Sealed: r.Bool(), Erase: r.Bool(), Ends: readOffsets(r),
	}}
	s.checkpointed, s.durable = s.Length, s.Sealed
	if !r.More() {
		return s, nil
	}
	s.live = roaring.New()
	return s, s.live.UnmarshalBinary(r.Bytes())
}

// Restore takes one of the log's rows, with the log's prefix cut off its key.
func (l *Log) Restore(key, value []byte) error {
	r := varint.NewReader(value)
	if len(key) == 0 {
		l.head = readHead(r)
		return r.Err()
	}
	s, err := readSegment(r)
	l.segments = append(l.segments, s)
	if !s.Sealed {
		l.active = s
	}
	return errors.Join(err, r.Err())
}

// Recover brings the files back to the checkpoint from which logs were restored: it cuts off and
// unlinks whatever was written later, which replaying the journal writes again.
func (s *Store) Recover(logs []*Log) error {
	f := s.files
	if err := f.fs.MkdirAll(f.dir); err != nil {
		return err
	}
	known := map[string]bool{}
	for _, l := range logs {
		if len(l.segments) == 0 {
			continue
		}
		known[strconv.FormatUint(uint64(l.id), 10)] = true
		if err := l.recover(); err != nil {
			return err
		}
	}
	_, err := f.removeStrays(f.dir, known)
	return err
}

func (l *Log) recover() error {
	// A compaction that is asked for below may start at once.
	l.mu.Lock()
	defer l.mu.Unlock()
	f := l.store.files
	slices.SortFunc(l.segments, bySequence)
	known := map[string]bool{}
	for _, s := range l.segments {
		known[fileName(s.Number, segmentSuffix)] = true
		known[fileName(s.Number, tableSuffix)] = s.Sealed
	}
	present, err := f.removeStrays(f.folder(l.id), known)
	if err != nil {
		return err
	}
	for _, s := range l.segments {
		if !present[fileName(s.Number, segmentSuffix)] {
			return f.corrupt(cacheKey{l.id, s.Number, segmentSuffix}, 0, "the file is missing")
		}
		if s.Sealed && l.worthCompacting(s) {
			l.store.janitor.compact(l, s)
		}
	}
	if l.active == nil {
		return nil
	}
	return f.cutBack(cacheKey{l.id, l.active.Number, segmentSuffix}, l.active.Length)
}

func (f *files) cutBack(key cacheKey, length int64) (err error) {
	info, err := f.fs.Stat(f.path(key))
	switch {
	case err != nil || info.Size() == length:
		return err
	case info.Size() < length:
		return f.corrupt(key, info.Size(), fmt.Sprintf("the file ends before its checkpointed length of %d", length))
	}
	file, err := f.acquire(key)
	if err != nil {
		return err
	}
	defer file.release()
	return file.Truncate(length)
}
