package binder

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestBackoffDelay(t *testing.T) {
	for _, c := range []struct {
		backoff  Backoff
		failures int
		want     time.Duration
	}{
		{Backoff{}, 0, time.Second},
		{Backoff{}, 1, time.Second},
		{Backoff{}, 6, 32 * time.Second},
		{Backoff{}, 7, time.Minute},
		{Backoff{}, math.MaxInt, time.Minute},
		{Backoff{Initial: time.Millisecond, Max: math.MaxInt64}, 60, math.MaxInt64},
		{Backoff{Initial: time.Hour, Max: time.Second}, 1, time.Second},
	} {
		if got := c.backoff.Delay(c.failures); got != c.want {
			t.Errorf("%+v after %d failures: got %v, want %v", c.backoff, c.failures, got, c.want)
		}
	}
}

func TestRequireNamesOnlyWhatIsMissing(t *testing.T) {
	have := TTL | Bulk
	if err := have.Require(TTL); err != nil {
		t.Fatal(err)
	}
	err := have.Require(Order | TTL | Transactions)
	if !errors.Is(err, errors.ErrUnsupported) || !strings.HasSuffix(err.Error(), "lacks order, transactions") {
		t.Fatalf("got %v", err)
	}
}

func TestGatherWaitsForMoreUntilFlushed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		flush := make(chan struct{})
		handler := Gather(2, time.Hour, flush, func(_ context.Context, _ []*Delivery, outcomes []error) { outcomes[0] = ErrHandedBack })
		time.AfterFunc(90*time.Minute, func() { close(flush) })
		for _, want := range []time.Duration{time.Hour, 30 * time.Minute, 0} {
			start := time.Now()
			if err := handler(t.Context(), &Delivery{}); !errors.Is(err, ErrHandedBack) || time.Since(start) != want {
				t.Errorf("got %v after %v, want a wait of %v", err, time.Since(start), want)
			}
		}
	})
}
