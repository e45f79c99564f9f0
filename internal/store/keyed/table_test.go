package keyed

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/tribus/internal/store/disk/simdisk"
	"example.com/tribus/internal/store/index"
	"example.com/tribus/internal/store/varint"
)

var numbers = Codec[uint64]{
	Append: func(dst []byte, n *uint64) []byte { return varint.Append(dst, *n) },
	Read:   func(r *varint.Reader) uint64 { return r.Uint() },
}

type fixture struct {
	*testing.T
	sync.Mutex
	index *index.Index
	space *Space
	table *Table[uint64]
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t}
	var err error
	f.index, err = index.Open(simdisk.New(), "/index", nil)
	f.must(err)
	f.space = NewSpace(f.index, &f.Mutex)
	f.table = NewTable(f.space, &numbers, []byte("t"), false)
	f.Lock()
	t.Cleanup(func() {
		f.Unlock()
		f.space.Close()
		f.must(f.index.Close())
	})
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) put(key string, n uint64) {
	e, err := f.table.Load([]byte(key))
	f.must(err)
	if e.Value = n; n == 0 {
		f.table.Delete(e)
	} else {
		f.table.Put(e)
	}
}

// checkpoint runs meanwhile between the cut and its commit, as apply does.
func (f *fixture) checkpoint(keep float64, meanwhile func()) {
	batch := f.index.NewBatch()
	f.space.Cut(batch)
	meanwhile()
	f.Unlock()
	f.must(f.index.Commit(batch))
	f.Lock()
	f.space.Evict(keep)
}

func TestTableAgreesWithAMap(t *testing.T) {
	f, random, want := newFixture(t), rand.New(rand.NewPCG(1, 2)), map[string]uint64{}
	change := func() {
		if random.IntN(25) == 0 {
			f.table.Clear()
			clear(want)
		}
		for range 400 {
			key, n := fmt.Sprint(random.IntN(8000)), random.Uint64N(4)
			if got, present, err := f.table.Get([]byte(key)); err != nil || got != want[key] || present != (got != 0) {
				t.Fatalf("key %s: %d, %v, %v; want %d", key, got, present, err, want[key])
			}
			f.put(key, n)
			if want[key] = n; n == 0 {
				delete(want, key)
			}
		}
	}
	rounds := 60
	if testing.Short() {
		rounds = 15
	}
	for range rounds {
		change()
		f.checkpoint(random.Float64(), change)

		prefix := fmt.Sprint(random.IntN(10))
		snapshot, err := f.table.Snapshot(prefix)
		f.must(err)
		before := maps.Clone(want)
		f.checkpoint(0, change)
		var keys []string
		f.must(snapshot.Each(func(key []byte, n uint64) bool {
			keys = append(keys, string(key))
			return n == before[string(key)]
		}))
		maps.DeleteFunc(before, func(key string, _ uint64) bool { return !strings.HasPrefix(key, prefix) })
		if !slices.Equal(keys, slices.Sorted(maps.Keys(before))) {
			t.Fatalf("a snapshot of %s* has %d keys, want %d", prefix, len(keys), len(before))
		}
	}
	f.checkpoint(0, func() {})
	if f.space.Cached() != 0 || f.space.Dirty() != 0 {
		t.Errorf("%d entries cached and %d dirty after all were evicted", f.space.Cached(), f.space.Dirty())
	}
}

func TestFilterAnswersForNewKeys(t *testing.T) {
	f := newFixture(t)
	const rounds, perRound = 20, 2000
	for round := range rounds {
		for i := range perRound {
			f.put(fmt.Sprint(round, "-", i), 1)
		}
		f.checkpoint(0, func() {})
		f.Unlock()
		f.space.filterBuilders.Wait()
		f.Lock()
	}
	passed := 0
	for i := range 10_000 {
		if f.table.mayBeIndexed(fmt.Append(nil, "new-", i)) {
			passed++
		}
		if key := fmt.Append(nil, i%rounds, "-", i%perRound); !f.table.mayBeIndexed(key) {
			t.Fatalf("the filter hides %s", key)
		}
	}
	if passed > 1000 {
		t.Errorf("%d of 10,000 new keys would be looked for in the index", passed)
	}
}
