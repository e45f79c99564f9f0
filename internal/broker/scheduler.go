package broker

import (
	"errors"
	"math"
	"slices"
	"time"
)

// Bounds on the timers that one batch fires, and on the messages that they forward.
const (
	maxFiredAtOnce    = 1024
	maxForwardedBytes = 4 << 20
)

// scheduler turns timers that are due into commands.
type scheduler struct {
	broker *Broker
	// wake tells the scheduler that the earliest timer has changed.
	wake chan struct{}
	// lastReport keeps a timer that cannot be fired from filling the log.
	lastReport time.Time
}

func (s *scheduler) init(b *Broker) { s.broker, s.wake = b, make(chan struct{}, 1) }

func (s *scheduler) run() {
	// Timers follow the wall clock, which may be set while this one runs.
	const longestSleep = time.Minute
	sleep := time.NewTimer(0)
	defer sleep.Stop()
	for {
		select {
		case <-sleep.C:
		case <-s.wake:
		case <-s.broker.stopped:
			return
		}
		if next := s.fireDue(); next == never {
			sleep.Stop()
		} else {
			sleep.Reset(min(time.Duration(next-now()), longestSleep))
		}
	}
}

// firing is a timer on its way to being fired.
type firing struct {
	timer
	shard *shard
	term  uint64
	topic *Topic
	// forwarded is the index of the result of forwarding its message, or -1.
	forwarded int
	again     int64
}

// fireDue returns when there may next be something to do.
func (s *scheduler) fireDue() (next int64) {
	next = never
	var firings []firing
	for _, shard := range s.broker.shards {
		shard.mu.Lock()
		term := shard.leadingTerm.Load()
		if term == 0 {
			shard.mu.Unlock()
			continue
		}
		due, at, err := shard.timers.takeDue(now(), maxFiredAtOnce)
		for _, t := range due {
			firings = append(firings, firing{timer: t, shard: shard, term: term, topic: shard.topics[t.topic], forwarded: -1})
		}
		shard.mu.Unlock()
		if err != nil {
			at = s.putOff(err)
		}
		next = min(next, at)
	}
	if len(firings) == 0 {
		return next
	}

	s.forward(firings)
	batch := s.broker.NewBatch()
	for _, f := range firings {
		then := sequel{due: f.again}
		switch {
		case f.topic == nil:
		case f.kind == wakeListener:
			then.due = s.wakeListener(f, batch)
		case f.kind == askListener && f.topic.held.Has(f.seq):
			then = s.askListener(f, batch)
		}
		batch.fire(f.shard, f.term, f.timer, then)
	}
	_ = batch.Commit() // A timer whose topic is gone ends all the same, and the next leader has one that fails.
	return 0
}

// forward has held messages stored at their destinations, and puts off the timers of those that are not.
func (s *scheduler) forward(firings []firing) {
	batch := s.broker.NewBatch()
	for i := range firings {
		f := &firings[i]
		if f.kind != forwardHeld || f.topic == nil {
			continue
		}
		if batch.Bytes() >= maxForwardedBytes {
			f.again = f.due
			continue
		}
		result := batch.Len()
		if err := s.broker.forward(f.topic, f.seq, batch); err == nil {
			f.forwarded = result
		} else if !errors.Is(err, ErrNoMessage) {
			f.again = s.putOff(err)
		}
	}
	if batch.Len() == 0 {
		return
	}
	_ = batch.Commit()
	for i := range firings {
		if f := &firings[i]; f.forwarded >= 0 && batch.Results()[f.forwarded].Err != nil {
			f.again = s.putOff(batch.Results()[f.forwarded].Err)
		}
	}
}

func (s *scheduler) wakeListener(f firing, then *Batch) (again int64) {
	listeners := s.broker.listeners.all()
	i := slices.IndexFunc(listeners, func(l *Listener) bool { return l.Woken != nil })
	if i < 0 {
		return after(now(), timerRetry)
	}
	// The listener's appends must not be refused while the rest of what it asks takes effect.
	if err := then.admit(f.topic); err != nil {
		return s.putOff(err)
	}
	err := f.topic.Get(f.seq, func(r *Record) {
		if at := listeners[i].Woken(f.topic, r, then); !at.IsZero() {
			again = at.UnixNano()
		}
	})
	if err != nil && !errors.Is(err, ErrNoMessage) {
		return s.putOff(err)
	}
	return again
}

// askListener always names a next time. Apply ends the timer once the message has its verdict.
func (s *scheduler) askListener(f firing, then *Batch) sequel {
	next := sequel{after(now(), timerRetry), f.asks}
	listeners := s.broker.listeners.all()
	i := slices.IndexFunc(listeners, func(l *Listener) bool { return l.Undecided != nil })
	if i < 0 {
		return next
	}
	if err := f.topic.GetHeld(f.seq, func(h *Held) {
		wait, asked := listeners[i].Undecided(f.topic, h, int(f.asks), then)
		next.due = after(now(), wait)
		if asked && next.asks < math.MaxUint8 {
			next.asks++
		}
	}); err != nil && !errors.Is(err, ErrNoMessage) {
		next.due = s.putOff(err)
	}
	return next
}

func (s *scheduler) putOff(cause error) (until int64) {
	if time.Since(s.lastReport) > time.Minute && !errors.Is(cause, ErrClosed) {
		s.lastReport = time.Now()
		s.broker.logger.Warn("a timer or a dead letter has to wait; trying until it works", "error", cause)
	}
	return after(now(), timerRetry)
}
