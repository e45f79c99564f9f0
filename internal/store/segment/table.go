package segment

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"sort"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"example.com/tribus/internal/store/disk"
	"example.com/tribus/internal/store/varint"
	"example.com/tribus/internal/subject"
)

// A table file is a header and sections, each of which ends in its CRC-32C.
//
//	header     tableMagic, version, length of marks, length of directory, key pages (4 bytes each)
//	marks      for each: sequence, time, position, number of queues, their ends
//	directory  for each page: its first subject, its length
//	pages      for each subject, in order: the subject, then the gaps between its slots
//	key pages  a Bloom filter of the messages' keys (keys.go)
//
// Numbers in sections are varints, and text and lists of gaps start with their length.
const (
	tableMagic       = "TTAB"
	tableVersion     = 2
	tableHeaderBytes = 20
	pageBytes        = 8 << 10
	checksumBytes    = 4
)

// tableDirectory says where the sections of a table file are.
type tableDirectory struct {
	marks section
	pages []page
	// keyPages of them start at keys.
	keys     int64
	keyPages uint32
}

type section struct{ position, length int64 }

type page struct {
	section
	firstSubject string
}

func (l *Log) tableFile(s *segment) cacheKey { return cacheKey{l.id, s.Number, tableSuffix} }

// tableSeed ties a table to its segment.
func (l *Log) tableSeed(s *segment) uint32 { return uint32(l.id)<<16 ^ uint32(s.Number) }

// writeTable builds a sealed segment's table. It is not synced: a torn one fails its checksums.
func (l *Log) writeTable(s *segment) error {
	type postings struct {
		subject string
		gaps    []byte
		last    uint32
	}
	var (
		m         marks
		all       []*postings
		bySubject = map[string]*postings{}
		p         *postings
		keyHashes []uint64
	)
	if _, err := l.scan(s, 0, func(r *Record, position int64) bool {
		m.add(r, position)
		for key := range r.Keys() {
			keyHashes = append(keyHashes, hashKey(key))
		}
		if p == nil || p.subject != string(r.Subject) {
			if p = bySubject[string(r.Subject)]; p == nil {
				p = &postings{subject: string(r.Subject)}
				bySubject[p.subject], all = p, append(all, p)
			}
		}
		p.gaps, p.last = varint.Append(p.gaps, s.slot(r.Seq)-p.last), s.slot(r.Seq)
		return true
	}); err != nil {
		return err
	}
	slices.SortFunc(all, func(a, b *postings) int { return strings.Compare(a.subject, b.subject) })

	seed := l.tableSeed(s)
	var directory, pages []byte
	for len(all) > 0 {
		directory = varint.AppendBytes(directory, all[0].subject)
		start := len(pages)
		for ; len(all) > 0 && len(pages)-start < pageBytes; all = all[1:] {
			pages = varint.AppendBytes(varint.AppendBytes(pages, all[0].subject), all[0].gaps)
		}
		pages = endSection(pages, start, seed)
		directory = varint.Append(directory, len(pages)-start)
	}
	directory = endSection(directory, 0, seed)
	encodedMarks := endSection(appendMarks(nil, m.list), 0, seed)

	header := binary.LittleEndian.AppendUint32([]byte(tableMagic), tableVersion)
	header = binary.LittleEndian.AppendUint32(header, uint32(len(encodedMarks)))
	header = binary.LittleEndian.AppendUint32(header, uint32(len(directory)))
	pages, keyPages := appendKeyPages(pages, keyHashes, seed)
	header = binary.LittleEndian.AppendUint32(header, keyPages)
	file, err := l.store.files.create(l.tableFile(s))
	if err != nil {
		return err
	}
	defer file.release()
	_, err = file.WriteAt(slices.Concat(header, encodedMarks, directory, pages), 0)
	return err
}

func endSection(b []byte, start int, seed uint32) []byte {
	return binary.LittleEndian.AppendUint32(b, crc32.Update(seed, castagnoli, b[start:]))
}

func appendMarks(dst []byte, list []mark) []byte {
	for _, m := range list {
		dst = varint.Append(varint.Append(varint.Append(dst, m.Seq), m.Time), m.Position)
		dst = appendOffsets(dst, m.Ends)
	}
	return dst
}

// readSection is readChecked for a section of varints.
func (l *Log) readSection(s *segment, at section) *varint.Reader {
	if b := l.readChecked(s, at); b != nil {
		return varint.NewReader(b)
	}
	return nil
}

// readChecked returns nil if the section cannot be had, and asks for a new table if it is damaged.
func (l *Log) readChecked(s *segment, at section) []byte {
	// No table is much larger than its segment, so a damaged length cannot ask for more.
	if at.length < checksumBytes || at.length > 2*s.Length+pageBytes {
		l.store.janitor.rebuildTable(l, s)
		return nil
	}
	b := make([]byte, at.length)
	if !l.readTable(s, b, at.position) {
		return nil
	}
	b, sum := b[:len(b)-checksumBytes], b[len(b)-checksumBytes:]
	if crc32.Update(l.tableSeed(s), castagnoli, b) != binary.LittleEndian.Uint32(sum) {
		l.store.janitor.rebuildTable(l, s)
		return nil
	}
	return b
}

func (l *Log) readTable(s *segment, b []byte, position int64) bool {
	err := l.store.files.read(l.tableFile(s), b, position)
	if errors.Is(err, disk.ErrCorrupt) {
		l.store.janitor.rebuildTable(l, s)
	}
	return err == nil
}

func (l *Log) isDurable(s *segment) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return s.durable
}

// directoryOf returns nil if the segment has no usable table.
func (l *Log) directoryOf(s *segment) *tableDirectory {
	key := cacheKey{l.id, s.Number, "directory"}
	if d, ok := l.store.cache.get(key, nil).(*tableDirectory); ok {
		return d
	}
	var header [tableHeaderBytes]byte
	if !l.isDurable(s) || l.store.janitor.isBuilding(s) || !l.readTable(s, header[:], 0) {
		return nil
	}
	if string(header[:len(tableMagic)]) != tableMagic || binary.LittleEndian.Uint32(header[4:]) != tableVersion {
		l.store.janitor.rebuildTable(l, s)
		return nil
	}
	d := &tableDirectory{marks: section{tableHeaderBytes, int64(binary.LittleEndian.Uint32(header[8:]))}}
	at := section{d.marks.position + d.marks.length, int64(binary.LittleEndian.Uint32(header[12:]))}
	r := l.readSection(s, at)
	if r == nil {
		return nil
	}
	const overheadBytes, pageOverheadBytes = 256, 32
	cost := overheadBytes + int(at.length)
	for r.More() {
		firstSubject := string(r.Bytes())
		at = section{at.position + at.length, r.Int()}
		d.pages = append(d.pages, page{at, firstSubject})
		cost += pageOverheadBytes
	}
	d.keys, d.keyPages = at.position+at.length, binary.LittleEndian.Uint32(header[16:])
	l.store.cache.put(key, d, cost)
	return d
}

// storedMarks returns nil if the segment has no usable table.
func (l *Log) storedMarks(s *segment) *marks {
	d := l.directoryOf(s)
	if d == nil {
		return nil
	}
	r := l.readSection(s, d.marks)
	if r == nil {
		return nil
	}
	m := &marks{scanned: s.Length, ends: s.Ends}
	for r.More() {
		m.list = append(m.list, mark{Seq: Seq(r.Uint()), Time: r.Int(), Position: r.Int(), Ends: readOffsets(r)})
	}
	return m
}

// storedMatches returns nil if the segment has no usable table.
func (l *Log) storedMatches(s *segment, f Filter) *roaring.Bitmap {
	d := l.directoryOf(s)
	if d == nil {
		return nil
	}
	var slots []uint32
	for _, p := range d.pagesFor(f) {
		r := l.readSection(s, p)
		if r == nil {
			return nil
		}
		for r.More() {
			if name, gaps := r.Bytes(), r.Bytes(); f.Matches(name) {
				slot := uint32(0)
				for g := varint.NewReader(gaps); g.More(); {
					slot += uint32(g.Uint())
					slots = append(slots, slot)
				}
			}
		}
	}
	return roaring.BitmapOf(slots...)
}

// pagesFor returns the pages that may hold a subject which the filter selects.
func (d *tableDirectory) pagesFor(f Filter) (wanted []section) {
	for _, pattern := range f {
		prefix := subject.LiteralPrefix(pattern)
		i := max(0, sort.Search(len(d.pages), func(i int) bool { return d.pages[i].firstSubject > prefix })-1)
		for _, p := range d.pages[i:] {
			if p.firstSubject > prefix && (prefix == pattern || !strings.HasPrefix(p.firstSubject, prefix)) {
				break
			}
			wanted = append(wanted, p.section)
		}
	}
	slices.SortFunc(wanted, func(a, b section) int { return int(a.position - b.position) })
	return slices.Compact(wanted)
}
