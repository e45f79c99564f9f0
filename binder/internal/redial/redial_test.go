package redial

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/binder"
)

var errRefused = errors.New("refused")

type conn struct{ closed bool }

func (c *conn) IsClosed() bool { return c.closed }

// awayFor returns a slot whose broker is away for a time, and its count of dials.
func awayFor(d time.Duration) (*Slot[*conn], *int) {
	back, dials := time.Now().Add(d), 0
	return New(func(context.Context) (*conn, error) {
		if dials++; time.Now().Before(back) {
			return nil, errRefused
		}
		return new(conn), nil
	}), &dials
}

func TestCallersShareAttemptsAndPatience(t *testing.T) {
	for away, want := range map[time.Duration]error{time.Second: nil, time.Hour: errRefused} {
		synctest.Test(t, func(t *testing.T) {
			slot, dials := awayFor(away)
			start := time.Now()
			var callers sync.WaitGroup
			for range 100 {
				callers.Go(func() {
					if _, err := slot.Get(t.Context()); !errors.Is(err, want) {
						t.Errorf("got %v, want %v", err, want)
					}
				})
			}
			callers.Wait()
			if took := time.Since(start); took != min(away, patience) || *dials != int(took/pause)+1 {
				t.Errorf("%d dials took %v", *dials, took)
			}
		})
	}
}

func TestLostConnectionIsReplacedUntilClose(t *testing.T) {
	slot, dials := awayFor(0)
	first, _ := slot.TryOnce(t.Context())
	if again, _ := slot.Get(t.Context()); again != first {
		t.Fatal("an open connection was replaced")
	}
	first.closed = true
	second, _ := slot.Get(t.Context())
	slot.Close(func(c *conn) { c.closed = true })
	if _, err := slot.Get(t.Context()); !errors.Is(err, binder.ErrClosed) || !second.closed || *dials != 2 {
		t.Fatalf("got %v after %d dials", err, *dials)
	}
}
