package consumer

import "time"

// waits is what an idle consumer is waiting for. Each turn starts them afresh, and any of them gives
// the consumer another turn. The consumer's mutex guards them.
type waits struct {
	wake  func()
	stops []func()
	// next is the earliest time that this turn asked for, or zero.
	next time.Time
	// timer rings at armedFor. It is left alone if that is early enough, since a spare turn is
	// cheaper than moving it for every pull.
	timer    *time.Timer
	armedFor time.Time
}

// add takes the function that ends a wait which has just begun.
func (w *waits) add(stop func()) { w.stops = append(w.stops, stop) }

// until asks for a turn at a time, unless that is zero.
func (w *waits) until(t time.Time) {
	if !t.IsZero() && (w.next.IsZero() || t.Before(w.next)) {
		w.next = t
	}
}

func (w *waits) clear() {
	for _, stop := range w.stops {
		stop()
	}
	clear(w.stops)
	w.stops, w.next = w.stops[:0], time.Time{}
}

// arm sets the timer at the end of a turn that began at now.
func (w *waits) arm(now time.Time) {
	if w.next.IsZero() || w.armedFor.After(now) && !w.armedFor.After(w.next) {
		return
	}
	// It is put on the monotonic clock, like the timer, so that it has passed when that rings.
	w.armedFor = now.Add(w.next.Sub(now))
	if w.timer == nil {
		w.timer = time.AfterFunc(time.Until(w.armedFor), w.wake)
	} else {
		w.timer.Reset(time.Until(w.armedFor))
	}
}

func (w *waits) stop() {
	w.clear()
	if w.timer != nil {
		w.timer.Stop()
	}
}
