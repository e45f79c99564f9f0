//go:build interop

package differential

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/tribus/internal/binarytest"
)

var (
	firstSeed  = flag.Uint64("seed", 1, "the first seed")
	seeds      = flag.Uint64("seeds", 24, "how many seeds to run")
	steps      = flag.Int("steps", 300, "operations per seed")
	settleTime = flag.Duration("settle", 10*time.Second, "how long the servers' states may differ after an operation")
	natsServer = flag.String("nats-server", "../.tools/bin/nats-server", "the `program` to compare with")
	upstream   = flag.Bool("upstream", false, "check the test itself, by comparing nats-server with nats-server")
)

func TestMain(m *testing.M) { binarytest.Main(m) }

func TestSameAnswers(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			r := newRun(t, seed)
			t.Cleanup(func() {
				if t.Failed() {
					t.Logf("to repeat: -seed %d -seeds 1 -steps %d\n%s", seed, *steps, strings.Join(r.history, "\n"))
				}
			})
			if difference := r.play(*steps); difference != "" {
				t.Error(difference)
			}
		})
	}
}

// TestNoticesFaults changes what one server sends, in one small way at a time.
func TestNoticesFaults(t *testing.T) {
	for name, fault := range map[string]struct{ from, to string }{
		"error code":        {`"err_code":10071`, `"err_code":10072`},
		"missing field":     {`"num_subjects"`, `"num_subject5"`},
		"header":            {"Nats-Last-Sequence", "Nats-Last-sequence"},
		"status text":       {"404 No Messages", "404 No messages"},
		"attempt in an ack": {".a.2.", ".a.1."},
		"pending in an ack": {"0.1 ", "0.2 "},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(20) {
				r, tampered := newRun(t, seed), false
				r.candidate.tamper = func(text string) string {
					if !tampered && strings.Contains(text, fault.from) {
						r.settleTime, tampered = 0, true
					}
					return strings.ReplaceAll(text, fault.from, fault.to)
				}
				if difference := r.play(300); tampered != (difference != "") {
					t.Fatalf("seed %d: tampered is %v, and the difference is %q", seed, tampered, difference)
				} else if tampered {
					return
				}
			}
			t.Fatal("no seed reached the fault")
		})
	}
}
