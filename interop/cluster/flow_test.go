//go:build interop && linux

package cluster

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"
)

const (
	publishInterval = 50 * time.Millisecond
	// attemptTimeout is how long a publisher waits before it tries again.
	attemptTimeout = time.Second
)

// A flow is one publisher of the numbers from zero, and one consumer of them.
type flow struct {
	t    *testing.T
	name string
	// keys, unless zero, is how many sequences the numbers are dealt to in turn. Each must arrive in order.
	keys int
	// isTimed means that publishing must resume within maxPause of a node's death.
	isTimed bool
	// isTransactional means that no number is tried twice, and that only those passed to owe may arrive.
	isTransactional bool
	publish         func(n int) error
	// audit, unless nil, checks what is stored in the end.
	audit func(acknowledged int)

	mu              sync.Mutex
	acks            []ack
	owed, delivered map[int]bool
	repeats         int
	lastError       error
}

type ack struct{ sent, at time.Time }

func newFlow(t *testing.T, name string, keys int) *flow {
	return &flow{t: t, name: name, keys: keys, owed: map[int]bool{}, delivered: map[int]bool{}}
}

// run publishes until ctx ends, and repeats each number until it is acknowledged.
func (f *flow) run(ctx context.Context) {
	for n, tick := 0, time.Tick(publishInterval); ctx.Err() == nil; <-tick {
		sent := time.Now()
		err := f.publish(n)
		if err == nil && !f.isTransactional {
			f.owe(n)
		}
		f.mu.Lock()
		if f.lastError = err; err == nil {
			f.acks = append(f.acks, ack{sent, time.Now()})
		}
		f.mu.Unlock()
		if err == nil || f.isTransactional {
			n++
		}
	}
}

func body(n int) []byte { return strconv.AppendInt(nil, int64(n), 10) }

func (f *flow) owe(n int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.owed[n] = true
}

func (f *flow) owes(n int) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.owed[n]
}

// receive accepts any repeat.
func (f *flow) receive(body []byte) {
	n, err := strconv.Atoi(string(body))
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case err != nil:
		f.t.Errorf("%s: %q was never published", f.name, body)
	case f.delivered[n]:
		f.repeats++
	case f.isTransactional && !f.owed[n]:
		f.t.Errorf("%s: %d was delivered, and not committed", f.name, n)
	case f.keys > 0 && n >= f.keys && !f.delivered[n-f.keys]:
		f.t.Errorf("%s: %d came before %d", f.name, n, n-f.keys)
	}
	f.delivered[n] = true
}

// pauseAfter returns how long it took from a moment until a later publish was acknowledged, if one was.
func (f *flow) pauseAfter(moment time.Time) (pause time.Duration, resumed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	i := slices.IndexFunc(f.acks, func(a ack) bool { return a.sent.After(moment) })
	if i < 0 {
		return 0, false
	}
	return f.acks[i].at.Sub(moment).Round(time.Millisecond), true
}

func (f *flow) undelivered() []int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.owed)), func(n int) bool { return f.delivered[n] })
}

// report is called once run has returned.
func (f *flow) report() {
	if missing := f.undelivered(); len(missing) > 0 {
		f.t.Errorf("%s: %d acknowledged messages were not delivered, from %v", f.name, len(missing), missing[:min(len(missing), 10)])
	}
	if f.audit != nil {
		f.audit(len(f.acks))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.t.Logf("%s: %d acknowledged, %d delivered, %d repeats", f.name, len(f.acks), len(f.delivered), f.repeats)
}
