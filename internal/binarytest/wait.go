package binarytest

import (
	"testing"
	"time"
)

// Patience is how long a test waits for something that must happen.
const Patience = time.Minute

// A Failer can end a test. It is a *testing.T, or a script that one runs.
type Failer interface {
	Fatalf(format string, args ...any)
}

// Eventually polls for a change in another process that sends no event.
func Eventually(t Failer, what string, happened func() bool) {
	if t, ok := t.(testing.TB); ok {
		t.Helper()
	}
	deadline := time.Now().Add(Patience)
	for tick := time.Tick(10 * time.Millisecond); !happened(); <-tick {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Receive waits for a value from c.
func Receive[T any](t testing.TB, what string, c <-chan T) T {
	t.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(Patience):
		t.Fatalf("gave up waiting for %s", what)
		panic("unreachable")
	}
}
