// Package keyed holds state that can outgrow memory, such as a row for each subject or message id.
//
// A Table is a map in front of the index. The map is both the cache and the changes that the next
// checkpoint will record, and a filter answers for most keys that are in neither place.
//
// Invariants:
//  1. An entry leaves the map only after a checkpoint has committed its value.
//  2. A table's filter knows every key that is in the index and not in the map.
package keyed

import (
	"sync"
	"sync/atomic"

	"example.com/tribus/internal/store/index"
)

// Space is a set of tables that one mutex guards. Every method of a Space and of its tables needs
// that mutex held, unless it says otherwise.
type Space struct {
	mu    sync.Locker
	index *index.Index

	changed []table
	// holding has the tables that have entries in memory.
	holding        map[table]struct{}
	cached, dirty  int
	filterBytes    int
	closing        atomic.Bool
	filterBuilders sync.WaitGroup
}

type table interface {
	cut(*index.Batch)
	evict(keep float64)
}

// NewSpace returns a space whose tables are guarded by mu.
func NewSpace(x *index.Index, mu sync.Locker) *Space {
	return &Space{mu: mu, index: x, holding: map[table]struct{}{}}
}

// Dirty returns how many entries the next checkpoint must record.
func (s *Space) Dirty() int { return s.dirty }

// Cached returns how many entries are in memory.
func (s *Space) Cached() int { return s.cached }

// Cut adds every change to a checkpoint's batch.
func (s *Space) Cut(batch *index.Batch) {
	for _, t := range s.changed {
		t.cut(batch)
	}
	s.changed, s.dirty = nil, 0
}

// Evict keeps about the given share of the cached entries. Call it only when the batch of the last
// Cut has been committed.
func (s *Space) Evict(keep float64) {
	for t := range s.holding {
		t.evict(keep)
	}
}

// Close waits for background work. The mutex must not be held.
func (s *Space) Close() {
	s.closing.Store(true)
	s.filterBuilders.Wait()
}
