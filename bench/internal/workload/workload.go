// Package workload holds what the benchmark asks of a server. A workload does not
// know which server it drives, and fails unless every message arrived.
package workload

import (
	"context"
	"sync"
	"time"

	"example.com/tribus/bench/internal/server"
)

// Workload is one kind of traffic, and the peers that Tribus is compared with on it.
type Workload struct {
	Name     string
	About    string
	Messages int
	// Latency makes the result the median time of one exchange instead of a rate.
	Latency bool
	// DurablePublish marks a run that is fair only if it pays for checkpoints.
	DurablePublish bool
	Peers          []Peer

	drive func(context.Context, *Trial) error
}

// Peer is a server to compare with, and what Tribus aims for against it.
type Peer struct {
	Server *server.Spec
	// Messages, if set, replaces the workload's count for a peer too slow for it.
	Messages int
	// Target is the goal for Tribus's result divided by the peer's: a floor for a
	// rate and a ceiling for a latency. Zero is none.
	Target float64
	// CPUTarget is a ceiling for the same ratio of CPU per message. Zero is none.
	CPUTarget float64
}

// Trial is one run of a workload against one fresh server.
type Trial struct {
	server.Endpoints
	Messages int
	Seed     uint64
	// Measure runs the part that counts. A workload calls it once, between its
	// preparation and its final checks.
	Measure func(part func() error) error

	// Latencies is filled by a workload that measures latency.
	Latencies []time.Duration

	cancel     context.CancelCauseFunc
	background sync.WaitGroup
}

// Run drives the trial's server. Connections close when their context ends, so
// the first failure stops everything, and is the one that Run returns.
func (w *Workload) Run(ctx context.Context, t *Trial) error {
	ctx, t.cancel = context.WithCancelCause(ctx)
	t.failOn(w.drive(ctx, t))
	err := context.Cause(ctx)
	t.cancel(nil)
	t.background.Wait()
	return err
}

// failOn ends the trial, unless err is nil. Any goroutine may call it.
func (t *Trial) failOn(err error) {
	if err != nil {
		t.cancel(err)
	}
}

// start runs a job, such as a subscriber, beside the workload.
func (t *Trial) start(job func() error) {
	t.background.Go(func() { t.failOn(job()) })
}

// measureEach runs one exchange per message, in turn, and records how long each took.
func (t *Trial) measureEach(exchange func(i int) error) error {
	t.Latencies = make([]time.Duration, t.Messages)
	return t.Measure(func() error {
		start := time.Now()
		var previous time.Duration
		for i := range t.Latencies {
			if err := exchange(i); err != nil {
				return err
			}
			now := time.Since(start)
			t.Latencies[i], previous = now-previous, now
		}
		return nil
	})
}
