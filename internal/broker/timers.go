package broker

import (
	"cmp"
	"container/heap"
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"example.com/tribus/internal/store/index"
	"example.com/tribus/internal/store/varint"
)

// timerKind says what happens when a timer is due. The values are stored.
type timerKind uint8

const (
	// These name a message.
	expireMessage timerKind = iota
	wakeListener
	// These name a held message.
	releaseHeld
	forwardHeld
	dropHeld
	askListener
)

// timer is something to be done at a time. Nothing cancels it: if its message is gone by then, it does nothing.
type timer struct {
	due   int64
	topic topicID
	seq   Seq
	kind  timerKind
	// asks counts how often Listener.Undecided has asked for a verdict. It is no part of the order.
	asks uint8
}

func compareTimers(a, b timer) int {
	return cmp.Or(cmp.Compare(a.due, b.due), cmp.Compare(a.topic, b.topic), cmp.Compare(a.seq, b.seq), cmp.Compare(a.kind, b.kind))
}

// nearTimers is how many timers a shard reads from the index at a time. It keeps up to four times that.
const nearTimers = 4096

// noHorizon is above every timer.
var noHorizon = timer{due: never}

// timers is a shard's timers. All of them are rows of the index, in order, with no value; those below
// the horizon are in memory too.
type timers struct {
	index  *index.Index
	prefix []byte

	near    timerHeap
	horizon timer
	// The index has yet to commit these changes. The first are in the checkpoint under way.
	committing, changes []timerChange
}

type timerChange struct {
	timer
	removed bool
}

func (ts *timers) init(x *index.Index, shard shardNumber) {
	ts.index, ts.prefix = x, shardKey(shard, rowTimer)
}

// forgetNear lets the timers be read again. Only a leader takes any, and it must begin with them all.
func (ts *timers) forgetNear() { ts.near, ts.horizon = nil, timer{} }

func (ts *timers) key(t timer) []byte {
	return append(withNumber(withNumber(withNumber(ts.prefix, t.due), t.topic), t.seq), byte(t.kind), t.asks)
}

func (ts *timers) parseKey(key []byte) timer {
	key = key[len(ts.prefix):]
	number := func(i int) uint64 { return binary.BigEndian.Uint64(key[8*i:]) }
	return timer{int64(number(0)), topicID(number(1)), Seq(number(2)), timerKind(key[24]), key[25]}
}

func (a *applier) addTimer(t timer) {
	t.due = min(max(t.due, 1), never-1)
	ts := &a.shard.timers
	ts.changes = append(ts.changes, timerChange{timer: t})
	if compareTimers(t, ts.horizon) >= 0 {
		return
	}
	heap.Push(&ts.near, t)
	if ts.near[0] == t {
		signal(a.broker.scheduler.wake)
	}
	if len(ts.near) > 4*nearTimers {
		ts.keepNearest(ts.near)
	}
}

// keepNearest makes near the earliest of some timers, which are all there are below the horizon.
func (ts *timers) keepNearest(all []timer) {
	slices.SortFunc(all, compareTimers)
	if len(all) > 2*nearTimers {
		all, ts.horizon = all[:2*nearTimers], all[2*nearTimers]
	}
	ts.near = slices.Clone(all)
}

// refill moves the horizon on, once near is empty.
func (ts *timers) refill() error {
	rows, err := ts.index.Range(ts.key(ts.horizon), index.PrefixEnd(ts.prefix))
	if err != nil {
		return err
	}
	found, from, to := map[timer]struct{}{}, ts.horizon, noHorizon
	if err := rows.Each(func(key, _ []byte) bool {
		if len(found) == nearTimers {
			to = ts.parseKey(key)
			return false
		}
		found[ts.parseKey(key)] = struct{}{}
		return true
	}); err != nil {
		return err
	}
	for _, changes := range [][]timerChange{ts.committing, ts.changes} {
		for _, c := range changes {
			if c.removed {
				delete(found, c.timer)
			} else if compareTimers(c.timer, from) >= 0 && compareTimers(c.timer, to) < 0 {
				found[c.timer] = struct{}{}
			}
		}
	}
	ts.horizon = to
	ts.keepNearest(slices.Collect(maps.Keys(found)))
	return nil
}

// takeDue returns up to limit timers that are due, and when the next one is. The caller must have
// them fired before it calls again.
func (ts *timers) takeDue(now int64, limit int) (due []timer, next int64, err error) {
	for len(ts.near) == 0 && ts.horizon != noHorizon {
		if err := ts.refill(); err != nil {
			return nil, 0, err
		}
	}
	for len(ts.near) > 0 && ts.near[0].due <= now && len(due) < limit {
		due = append(due, heap.Pop(&ts.near).(timer))
	}
	if len(ts.near) > 0 {
		return due, ts.near[0].due, nil
	}
	ts.near = nil
	return due, ts.horizon.due, nil
}

func (ts *timers) cut(rows *index.Batch) {
	ts.committing, ts.changes = ts.changes, nil
	for _, c := range ts.committing {
		if c.removed {
			rows.Delete(ts.key(c.timer))
		} else {
			rows.Set(ts.key(c.timer), nil)
		}
	}
}

type timerHeap []timer

func (h timerHeap) Len() int           { return len(h) }
func (h timerHeap) Less(i, j int) bool { return compareTimers(h[i], h[j]) < 0 }
func (h timerHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *timerHeap) Push(t any)        { *h = append(*h, t.(timer)) }

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	*h = (*h)[:last]
	return t
}

// timerRetry is how long a timer is put off when its work cannot be done yet.
const timerRetry = 2 * time.Second

// sequel is what follows a timer. If its time is not zero, the timer moves there and has no effect yet.
type sequel struct {
	due  int64
	asks uint8
}

// fire ends a timer that was taken in a term.
func (b *Batch) fire(s *shard, term uint64, t timer, then sequel) {
	p := b.begin(s, !s.volatile(), opFire, t.topic)
	p.term = term
	p.data = varint.AppendAll(p.data, uint64(t.due), uint64(t.kind), uint64(t.seq), uint64(t.asks), uint64(then.due), uint64(then.asks))
}

func (a *applier) applyFire(id topicID, t *Topic) {
	fired := timer{due: a.in.Int(), topic: id, kind: timerKind(a.in.Uint()), seq: Seq(a.in.Uint()), asks: uint8(a.in.Uint())}
	then := sequel{a.in.Int(), uint8(a.in.Uint())}
	a.shard.timers.changes = append(a.shard.timers.changes, timerChange{fired, true})
	if a.resultFor(t) == nil {
		return
	}
	switch {
	case fired.kind == askListener && !t.held.Has(fired.seq):
		return
	case then.due != 0:
	case fired.kind == expireMessage:
		if r := a.get(t, fired.seq); r != nil {
			a.expire(t, r)
		}
	case fired.kind == releaseHeld:
		if !a.releaseDue(t, fired.seq) {
			then.due = after(a.now, timerRetry)
		}
	case fired.kind == forwardHeld, fired.kind == dropHeld:
		a.dropHeld(t, fired.seq)
	}
	if then.due != 0 {
		fired.due, fired.asks = then.due, then.asks
		a.addTimer(fired)
	}
}
