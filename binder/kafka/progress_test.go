package kafka

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"
)

// The tests that need a server are in interop/binders.

// Consumers take turns at a partition with gaps in it. Each fetches some records,
// finishes or fails some in any order, and commits.
func TestHandoversLoseNothingAndRepeatOnlyWhatDidNotFit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log := rapid.SliceOfNDistinct(rapid.Int64Range(0, 300), 1, 60, rapid.ID).Draw(t, "log")
		slices.Sort(log)
		limit := rapid.SampledFrom([]int{0, 60, maxProgressBytes}).Draw(t, "limit")
		finished, failures := make(map[int64]bool), make(map[int64]int)
		due := time.UnixMilli(1_800_000_000_000)

		offset, note := int64(0), ""
		for turnsLeft := 5; turnsLeft >= 0; turnsLeft-- {
			p := newPartition(0, decodeProgress(offset, note))
			first, _ := slices.BinarySearch(log, offset)
			fetched := log[first:]
			if turnsLeft > 0 {
				fetched = fetched[:rapid.IntRange(0, len(fetched)).Draw(t, "fetched")]
			}
			var items []*item
			for _, at := range fetched {
				it := p.add(&kgo.Record{Offset: at})
				if it == nil {
					continue
				}
				if limit == maxProgressBytes && (finished[at] || it.attempts != failures[at] || it.attempts > 0 && !it.due.Equal(due)) {
					t.Fatalf("%d came as %+v, after %d failures; finished: %v", at, it.openRecord, failures[at], finished[at])
				}
				items = append(items, it)
			}
			for _, it := range rapid.Permutation(items).Draw(t, "order") {
				switch verdict := rapid.IntRange(0, 2).Draw(t, "verdict"); {
				case verdict == 0 || turnsLeft == 0:
					it.finished, finished[it.offset] = true, true
				case verdict == 1:
					it.attempts, it.due = it.attempts+1, due
					failures[it.offset]++
				default:
					continue
				}
				p.touch(it)
			}
			if offset, note = p.progress().encode(limit); len(note) > limit {
				t.Fatalf("the metadata has %d bytes", len(note))
			}
			if i := slices.IndexFunc(log, func(at int64) bool { return !finished[at] }); i >= 0 && log[i] < offset {
				t.Fatalf("%d is committed, but %d is unfinished", offset, log[i])
			}
		}
		if len(finished) != len(log) || offset != log[len(log)-1]+1 || note != "" {
			t.Fatalf("%d of %d are finished, at %d with %q", len(finished), len(log), offset, note)
		}
	})
}

func TestMetadataOfAnotherOffsetIsNotBelieved(t *testing.T) {
	_, note := progress{open: []openRecord{{offset: 5}}, end: 9}.encode(maxProgressBytes)
	if same, reset := decodeProgress(5, note), decodeProgress(2, note); same.end != 9 || reset.end != 2 || reset.open != nil {
		t.Errorf("got %+v and %+v", same, reset)
	}
}

func FuzzDecodeProgress(f *testing.F) {
	offset, note := progress{open: []openRecord{{offset: 5}, {offset: 7, attempts: 2, due: time.UnixMilli(1)}}, end: 9}.encode(maxProgressBytes)
	f.Add(offset, note)
	f.Add(int64(3), "kgo-4f6a")
	f.Fuzz(func(t *testing.T, offset int64, note string) {
		offset = max(offset, 0)
		p, previous := decodeProgress(offset, note), offset-1
		for _, r := range p.open {
			if r.offset <= previous || r.offset >= p.end {
				t.Fatalf("got %+v", p)
			}
			previous = r.offset
		}
		if again, _ := p.encode(maxProgressBytes); again != offset {
			t.Errorf("it would commit %d for %d", again, offset)
		}
	})
}
