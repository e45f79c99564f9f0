package broker

import (
	"slices"
	"time"
)

// waiter is called once, when its condition holds.
type waiter struct {
	// ready is called with the shard's mutex held, and wake without.
	ready func() bool
	wake  func()
}

type waiters []*waiter

// add needs the shard's mutex held, and releases it. If the condition holds already, it calls wake.
func (ws *waiters) add(s *shard, ready func() bool, wake func()) (stop func()) {
	if ready() {
		s.mu.Unlock()
		wake()
		return func() {}
	}
	w := &waiter{ready, wake}
	*ws = append(*ws, w)
	s.mu.Unlock()
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if i := slices.Index(*ws, w); i >= 0 {
			*ws = slices.Delete(*ws, i, i+1)
		}
	}
}

// takeReady moves the wake of each waiter that is ready to woken.
func (ws *waiters) takeReady(woken []func()) []func() {
	*ws = slices.DeleteFunc(*ws, func(w *waiter) bool {
		ready := w.ready()
		if ready {
			woken = append(woken, w.wake)
		}
		return ready
	})
	return woken
}

// never is a time that does not come.
const never = 1<<63 - 1

// after returns a time plus a duration, or never if that is out of range.
func after(at int64, d time.Duration) int64 {
	if d > 0 && at > never-int64(d) {
		return never
	}
	return at + int64(d)
}

func now() int64 { return time.Now().UnixNano() }

// alarm is a timer that is only ever brought forward. The shard's mutex guards it.
type alarm struct {
	timer *time.Timer
	// at is zero while the alarm is not set.
	at int64
}

func (a *alarm) wants(at int64) bool { return at != never && (a.at == 0 || at < a.at) }

// set makes the alarm call ring at a time, unless the broker is closing by then. ring must zero a.at.
func (a *alarm) set(b *Broker, at int64, ring func()) {
	a.at = max(at, 1)
	wait := time.Duration(at - now())
	if a.timer == nil {
		a.timer = time.AfterFunc(wait, func() { b.runTask(ring) })
	} else {
		a.timer.Reset(wait)
	}
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
	a.at = 0
}
