package policy

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/door/dapr/resource"
)

func newPolicy(t *testing.T, spec resource.Policy) *Policy {
	t.Helper()
	p, err := New(spec, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

var errFailed = errors.New("failed")

func TestExponentialRetriesGrowAndGiveUp(t *testing.T) {
	p := newPolicy(t, resource.Policy{Retry: &resource.Retry{Exponential: true, MaxInterval: time.Minute, MaxRetries: -1}})
	// Twelve growing intervals add up to 129 s, and twelve minutes more fit in 15.
	for attempts, nominal := range map[int]time.Duration{1: 500 * time.Millisecond, 3: 1125 * time.Millisecond, 13: time.Minute, 24: time.Minute} {
		if delay, again := p.RetryDelay(attempts, errFailed); !again || delay < nominal/2 || delay > nominal*3/2 {
			t.Errorf("after %d attempts: %v, %v", attempts, delay, again)
		}
	}
	for _, attempts := range []int{25, math.MaxInt} {
		if _, again := p.RetryDelay(attempts, errFailed); again {
			t.Errorf("another try after %d attempts", attempts)
		}
	}
}

func TestEachProtocolHasItsOwnCodes(t *testing.T) {
	p := newPolicy(t, resource.Policy{Retry: &resource.Retry{MaxRetries: -1, GRPCCodes: resource.Codes{{First: 14, Last: 14}}}})
	for err, want := range map[error]bool{
		&CodeError{GRPC: true, Code: 14}: true, &CodeError{GRPC: true, Code: 3}: false, &CodeError{Code: 400}: true, errFailed: true, ErrOpen: false,
	} {
		if _, again := p.RetryDelay(1, err); again != want {
			t.Errorf("%#v: %v", err, again)
		}
	}
}

func TestBreaker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPolicy(t, resource.Policy{Breaker: &resource.Breaker{Trip: "totalFailures >= 2", Timeout: time.Minute, Interval: time.Hour, MaxRequests: 2}})
		try := func(outcome Outcome) error {
			return p.Try(t.Context(), func(context.Context) Outcome { return outcome })
		}
		admits := func(outcomes ...Outcome) {
			t.Helper()
			for i, outcome := range outcomes {
				if err := try(outcome); err != nil {
					t.Fatalf("attempt %d: %v", i, err)
				}
			}
		}
		isOpenForAMinute := func() {
			t.Helper()
			start := time.Now()
			if err := try(Succeeded); !errors.Is(err, ErrOpen) || !p.AwaitBreaker(t.Context()) || time.Since(start) != time.Minute {
				t.Fatalf("got %v, and waited %v", err, time.Since(start))
			}
		}

		admits(Failed, Succeeded, Untried)
		time.Sleep(time.Hour) // which clears the counts
		admits(Failed, Succeeded, Failed)
		isOpenForAMinute()
		admits(Untried, Untried, Succeeded, Failed)
		isOpenForAMinute()

		release := make(chan struct{})
		for range 2 {
			go func() { _ = p.Try(t.Context(), func(context.Context) Outcome { <-release; return Succeeded }) }()
		}
		synctest.Wait()
		if err := try(Succeeded); !errors.Is(err, ErrOpen) {
			t.Fatalf("a third trial: %v", err)
		}
		close(release)
		p.AwaitBreaker(t.Context())
		admits(Failed, Succeeded, Succeeded, Succeeded)
	})
}

func TestConditionMustBeTrueOrFalse(t *testing.T) {
	for _, text := range []string{"1 + 1", "missing", "event.missing"} {
		c, err := ParseCondition(text)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := c.Holds(map[string]any{"event": map[string]any{}}); err == nil {
			t.Errorf("%s has a value", text)
		}
	}
}
