package binder

import (
	"errors"
	"math"
	"strings"
	"testing"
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
