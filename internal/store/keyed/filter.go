package keyed

import (
	"hash/maphash"
	"math/bits"
	"sync/atomic"

	"example.com/tribus/internal/store/index"
)

const (
	// A table earns a filter by asking the index for this many keys that it does not have.
	missesBeforeFilter = 1024
	// A filter is built with room for this many times the keys there are, at a byte each.
	filterGrowth   = 3
	minFilterBytes = 4 << 10
	// maxFilterBytes bounds the filters of one space. A filter that is too small only lets more
	// questions through to the index.
	maxFilterBytes = 32 << 20
)

var filterSeed = maphash.MakeSeed()

// filter is a Bloom filter that keeps each key's bits in one word, so a test is one cache miss.
type filter struct {
	words []atomic.Uint64
	added atomic.Int64
	// outgrown is the count of keys at which building another is worth a scan.
	outgrown int64
}

func (f *filter) place(hash uint64) (*atomic.Uint64, uint64) {
	word, _ := bits.Mul64(hash, uint64(len(f.words)))
	return &f.words[word], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63) | 1<<(hash>>24&63)
}

func (f *filter) add(hash uint64) {
	word, mask := f.place(hash)
	word.Or(mask)
	f.added.Add(1)
}

func (f *filter) bytes() int {
	if f == nil {
		return 0
	}
	return 8 * len(f.words)
}

// filtering is a table's filter, and the one that is being built to replace it.
type filtering struct {
	filter, next *filter
	building     bool
	// epoch rises when the table is cleared, which makes a build under way useless.
	epoch  int
	misses int
}

func (f *filtering) mayBeIndexed(key []byte) bool {
	if f.filter == nil {
		return true
	}
	word, mask := f.filter.place(maphash.Bytes(filterSeed, key))
	return word.Load()&mask == mask
}

// remember adds a key that is leaving the map.
func (f *filtering) remember(key string) {
	for _, to := range []*filter{f.filter, f.next} {
		if to != nil {
			to.add(maphash.String(filterSeed, key))
		}
	}
}

func (f *filtering) dropFilter(s *Space) {
	s.filterBytes -= f.filter.bytes()
	*f = filtering{epoch: f.epoch + 1}
}

func (f *filtering) noteMiss(s *Space, prefix []byte) {
	f.misses++
	needed := f.filter == nil || f.filter.added.Load() > f.filter.outgrown
	if needed && f.misses >= missesBeforeFilter && !f.building && !s.closing.Load() {
		f.building, f.misses = true, 0
		epoch, old := f.epoch, f.filter
		s.filterBuilders.Go(func() { f.build(s, prefix, epoch, old) })
	}
}

// build scans the index with the mutex released. The first time, it takes one more scan to count the keys.
func (f *filtering) build(s *Space, prefix []byte, epoch int, old *filter) {
	keys := 0
	if old != nil {
		keys = int(old.added.Load())
	} else {
		s.eachKey(prefix, func([]byte) { keys++ })
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if f.epoch != epoch {
		return
	}
	size := max(minFilterBytes, min(filterGrowth*keys, maxFilterBytes-s.filterBytes+f.filter.bytes()))
	next := &filter{words: make([]atomic.Uint64, size/8)}
	// From here, evictions are added. Whatever was evicted earlier is in the index for the scan.
	f.next = next

	s.mu.Unlock()
	whole := s.eachKey(prefix, func(key []byte) { next.add(maphash.Bytes(filterSeed, key)) })
	s.mu.Lock()

	if f.epoch != epoch {
		return
	}
	if whole {
		next.outgrown = filterGrowth * max(next.added.Load(), minFilterBytes)
		s.filterBytes += next.bytes() - f.filter.bytes()
		f.filter = next
	}
	f.next, f.building = nil, false
}

// eachKey reports whether it visited every key under prefix.
func (s *Space) eachKey(prefix []byte, visit func(key []byte)) bool {
	rows, err := s.index.Range(prefix, index.PrefixEnd(prefix))
	if err != nil {
		return false
	}
	err = rows.Each(func(key, _ []byte) bool {
		visit(key[len(prefix):])
		return !s.closing.Load()
	})
	return err == nil && !s.closing.Load()
}
