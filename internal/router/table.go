package router

import (
	"hash/maphash"
	"math/bits"
	"sync/atomic"
)

var hashSeed = maphash.MakeSeed()

// tombstone fills a slot whose node was deleted, so that probes go on past it.
// Its key is empty, which no real key is.
var tombstone = new(node)

// table finds nodes by key, for any number of readers beside one writer. A Go
// map would need a lock or a copy per change, and sync.Map cannot look up
// bytes without allocating.
//
// It is open addressing with linear probing. At most half the slots are ever
// in use, and a resize publishes a new array.
type table struct {
	slots atomic.Pointer[[]atomic.Pointer[node]] // nil when empty
	live  int32                                  // nodes; the writer's
	used  int32                                  // nodes and tombstones; the writer's
}

func (t *table) get(key []byte) *node {
	current := t.slots.Load()
	if current == nil {
		return nil
	}
	slots, hash := *current, maphash.Bytes(hashSeed, key)
	for i := hash; ; i++ {
		n := slots[i&uint64(len(slots)-1)].Load()
		if n == nil || n.hash == hash && n.key == string(key) {
			return n
		}
	}
}

// put adds a node whose key is not in the table.
func (t *table) put(n *node) {
	n.hash = maphash.String(hashSeed, n.key)
	t.live++
	if current := t.slots.Load(); current == nil || 2*int(t.used+1) > len(*current) {
		t.resize()
	}
	t.used++
	probe(*t.slots.Load(), n.hash, nil).Store(n)
}

func (t *table) delete(n *node) {
	slots := *t.slots.Load()
	probe(slots, n.hash, n).Store(tombstone)
	t.live--
	if t.live == 0 {
		t.slots.Store(nil)
	} else if 32*int(t.live) < len(slots) {
		t.resize()
	}
}

// resize drops the tombstones and leaves the table at most a third full.
func (t *table) resize() {
	slots := make([]atomic.Pointer[node], 1<<bits.Len(3*uint(t.live)))
	t.used = 0
	if old := t.slots.Load(); old != nil {
		for i := range *old {
			if n := (*old)[i].Load(); n != nil && n != tombstone {
				probe(slots, n.hash, nil).Store(n)
				t.used++
			}
		}
	}
	t.slots.Store(&slots)
}

// probe returns the first slot on hash's path that holds want.
func probe(slots []atomic.Pointer[node], hash uint64, want *node) *atomic.Pointer[node] {
	for i := hash; ; i++ {
		if slot := &slots[i&uint64(len(slots)-1)]; slot.Load() == want {
			return slot
		}
	}
}
