package workload

import (
	"fmt"
	"sync/atomic"
)

// tally checks that each number below a count arrives once, in any order and on any goroutine.
type tally struct {
	*progress
	seen []atomic.Bool
}

func newTally(count int) *tally {
	return &tally{progress: newProgress(), seen: make([]atomic.Bool, count)}
}

func (t *tally) add(i int) error {
	if i < 0 || i >= len(t.seen) || t.seen[i].Swap(true) {
		return fmt.Errorf("message %d is unknown, or came twice", i)
	}
	// Waking whoever waits for every message would be a cost of its own.
	if t.checked.Add(1)%1024 == 0 || t.complete() {
		t.signal()
	}
	return nil
}

func (t *tally) complete() bool { return int(t.checked.Load()) == len(t.seen) }
