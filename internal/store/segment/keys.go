package segment

import (
	"bytes"
	"iter"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// Looking a message up by key is rare, and nearly every RocketMQ message has one. So keys cost
// nothing when a message is stored. A sealed segment's table has a Bloom filter of them, in pages so
// that a question reads only one, and the few segments that pass it are scanned.
const (
	keyPageBytes = 1 << 10
	keysPerPage  = keyPageBytes / 2
	bitsPerKey   = 8
)

// hashKey is stored.
func hashKey(key []byte) uint64 { return xxhash.Sum64(key) }

func keyPageOf(hash uint64, pages uint32) int64 { return int64(uint32(hash>>32) % pages) }

// keyBits yields the bytes of a page, and the bit in each, that stand for a key.
func keyBits(hash uint64) iter.Seq2[int, byte] {
	return func(yield func(int, byte) bool) {
		bit, step := uint16(hash), uint16(hash>>16)|1
		for i := 0; i < bitsPerKey && yield(int(bit/8%keyPageBytes), 1<<(bit%8)); i++ {
			bit += step
		}
	}
}

func appendKeyPages(dst []byte, hashes []uint64, seed uint32) (_ []byte, pages uint32) {
	pages = uint32((len(hashes) + keysPerPage - 1) / keysPerPage)
	filter := make([][keyPageBytes]byte, pages)
	for _, hash := range hashes {
		page := &filter[keyPageOf(hash, pages)]
		for i, bit := range keyBits(hash) {
			page[i] |= bit
		}
	}
	for i := range filter {
		dst = endSection(append(dst, filter[i][:]...), len(dst), seed)
	}
	return dst, pages
}

// mayHoldKey is true of a segment that has no usable table.
func (l *Log) mayHoldKey(s *segment, hash uint64) bool {
	d := l.directoryOf(s)
	if d == nil || d.keyPages == 0 {
		return d == nil
	}
	const length = keyPageBytes + checksumBytes
	page := l.readChecked(s, section{d.keys + length*keyPageOf(hash, d.keyPages), length})
	for i, bit := range keyBits(hash) {
		if page != nil && page[i]&bit == 0 {
			return false
		}
	}
	return true
}

// FindKey returns up to limit messages that have a key and were stored within two times, newest first.
func (l *Log) FindKey(key []byte, from, through int64, limit int) (found []Seq, err error) {
	type candidate struct {
		*segment
		next Seq
	}
	var candidates []candidate
	l.mu.Lock()
	for _, s := range l.segments {
		if s.LastTime >= from {
			candidates = append(candidates, candidate{s, s.Next})
		}
		if s.LastTime > through {
			break
		}
	}
	l.mu.Unlock()

	hash := hashKey(key)
	c := l.Cursor(0)
	defer c.Release()
	for _, s := range slices.Backward(candidates) {
		if len(found) >= limit {
			break
		}
		if !l.mayHoldKey(s.segment, hash) {
			continue
		}
		newer := len(found)
		for c.Seek(s.First); ; c.Advance() {
			r, err := c.Find(nil, s.next-1)
			if err != nil {
				return nil, err
			}
			if r == nil || r.Time > through {
				break
			}
			if r.Time >= from && hasKey(r, key) {
				found = append(found, r.Seq)
			}
		}
		slices.Reverse(found[newer:])
	}
	return found[:min(len(found), max(limit, 0))], nil
}

func hasKey(r *Record, key []byte) bool {
	if !bytes.Contains(r.Header, key) {
		return false
	}
	for own := range r.Keys() {
		if bytes.Equal(own, key) {
			return true
		}
	}
	return false
}
