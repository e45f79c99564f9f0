//go:build interop

package rocketmq

import (
	"context"
	"testing"

	"example.com/tribus/internal/binarytest"
)

// A producer is killed between two half messages and their verdicts. Another of
// its group commits one and rolls back the other.
func TestOrphanedTransactions(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		first, second string
		killBroker    bool
	}{
		"4.9 then 5.3":                {"java/v4", "java/v5", false},
		"5.3 then a restart then 4.9": {"java/v5", "java/v4", true},
	} {
		t.Run(name, func(t *testing.T) {
			if test.killBroker && *upstream {
				t.Skip("the server is not this test's to kill")
			}
			t.Parallel()
			data, topic := t.TempDir(), uniqueName()
			s := serve(t, data)
			first := binarytest.Spawn(t, s.java(context.Background(), t, test.first, "tribus.interop.Orphans", "abandon", topic))
			first.Await(&first.Stdout, "half paid")
			first.Await(&first.Stdout, "half refused")
			first.Kill()

			if test.killBroker {
				s.tribus.Kill()
				s = serve(t, data)
			}

			second := s.java(bounded(t), t, test.second, "tribus.interop.Orphans", "resolve", topic)
			second.Stderr = t.Output()
			delivered, err := second.Output()
			if want := "first\npaid\nlast\n"; err != nil || string(delivered) != want {
				t.Errorf("delivered %q (%v), want %q", delivered, err, want)
			}
		})
	}
}
