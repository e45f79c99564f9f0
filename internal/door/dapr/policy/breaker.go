package policy

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"example.com/tribus/internal/door/dapr/resource"
)

// ErrOpen is why an attempt was not made.
var ErrOpen = errors.New("circuit breaker is open")

type state string

const (
	closed   state = "closed"
	open     state = "open"
	halfOpen state = "half-open"
)

// counts are what a breaker's trip condition sees.
type counts struct {
	requests                                  int64
	totalSuccesses, totalFailures             int64
	consecutiveSuccesses, consecutiveFailures int64
}

func (c counts) variables() map[string]any {
	return map[string]any{
		"requests":       c.requests,
		"totalSuccesses": c.totalSuccesses, "totalFailures": c.totalFailures,
		"consecutiveSuccesses": c.consecutiveSuccesses, "consecutiveFailures": c.consecutiveFailures,
	}
}

// A breaker opens when its condition holds after a failure. After its timeout it
// admits a few attempts, and closes if they all succeed.
type breaker struct {
	spec   resource.Breaker
	trip   *Condition
	logger *slog.Logger

	mu     sync.Mutex
	state  state
	counts counts
	// generation advances when counts are cleared. Outcomes of earlier ones are void.
	generation uint64
	until      time.Time     // when the generation ends; zero for never
	changed    chan struct{} // closed and replaced when a refused caller may be admitted
}

func newBreaker(spec resource.Breaker, logger *slog.Logger) (*breaker, error) {
	trip, err := ParseCondition(spec.Trip)
	if err != nil {
		return nil, err
	}
	// A misspelt count would otherwise keep the breaker closed, unnoticed.
	if _, err := trip.Holds(counts{1, 1, 1, 1, 1}.variables()); err != nil {
		return nil, err
	}
	b := &breaker{spec: spec, trip: trip, logger: logger, state: closed, changed: make(chan struct{})}
	b.enter(closed)
	return b, nil
}

// enter starts a generation.
func (b *breaker) enter(next state) {
	if next != b.state {
		b.logger.Warn("a circuit breaker changed state", "name", b.spec.Name, "from", b.state, "to", next)
	}
	b.state, b.counts, b.until = next, counts{}, time.Time{}
	b.generation++
	switch {
	case next == open:
		b.until = time.Now().Add(b.spec.Timeout)
	case next == closed && b.spec.Interval > 0:
		b.until = time.Now().Add(b.spec.Interval)
	}
	b.wake()
}

func (b *breaker) wake() {
	close(b.changed)
	b.changed = make(chan struct{})
}

// advance makes the change that the passing of time calls for.
func (b *breaker) advance() {
	switch {
	case b.until.IsZero() || time.Now().Before(b.until):
	case b.state == open:
		b.enter(halfOpen)
	default:
		b.enter(closed)
	}
}

func (b *breaker) hasRoom() bool {
	return b.state == closed || b.state == halfOpen && b.counts.requests < int64(b.spec.MaxRequests)
}

func (b *breaker) admit() (generation uint64, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.advance(); !b.hasRoom() {
		return 0, false
	}
	b.counts.requests++
	return b.generation, true
}

func (b *breaker) record(generation uint64, outcome Outcome) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.advance(); generation != b.generation {
		return
	}
	switch c := &b.counts; outcome {
	case Untried:
		c.requests--
		b.wake()
	case Succeeded:
		c.totalSuccesses, c.consecutiveSuccesses, c.consecutiveFailures = c.totalSuccesses+1, c.consecutiveSuccesses+1, 0
		if b.state == halfOpen && c.consecutiveSuccesses >= int64(b.spec.MaxRequests) {
			b.enter(closed)
		}
	case Failed:
		c.totalFailures, c.consecutiveFailures, c.consecutiveSuccesses = c.totalFailures+1, c.consecutiveFailures+1, 0
		// As in Dapr, a condition that fails, say by dividing by zero, is false.
		if trips, _ := b.trip.Holds(c.variables()); trips || b.state == halfOpen {
			b.enter(open)
		}
	}
}

func (b *breaker) await(ctx context.Context) bool {
	b.mu.Lock()
	b.advance()
	hasRoom, until, changed := b.hasRoom(), b.until, b.changed
	b.mu.Unlock()
	if hasRoom {
		return true
	}

	var timeout <-chan time.Time
	if !until.IsZero() {
		timeout = time.After(time.Until(until))
	}
	select {
	case <-changed:
	case <-timeout:
	case <-ctx.Done():
		return false
	}
	return true
}
