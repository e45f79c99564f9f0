// Package workload holds what the benchmark asks of a server. A workload does not
// know which server it drives, and fails unless every message arrived.
package workload

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"

	"example.com/tribus/bench/internal/server"
)

// All lists the workloads in the order they run.
var All = slices.Concat(natsWorkloads, clusterWorkloads, rocketMQWorkloads, daprWorkloads)

// Workload is one kind of traffic, and the peers that Tribus is compared with on it.
type Workload struct {
	Name     string
	About    string
	Messages int
	// Latency makes the result the median time of one exchange instead of a rate.
	Latency bool
	// DurablePublish marks a run that is fair only if it pays for checkpoints.
	DurablePublish bool
	// Tribus is how that is run, if not with its NATS door.
	Tribus *server.Spec
	Peers  []Peer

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
	// These are ceilings for the same ratio of CPU per message, peak memory and time to start. Zero is none.
	CPUTarget, MemoryTarget, StartUpTarget float64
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
	// ClientPIDs are the processes other than this one that a workload has drive the server.
	ClientPIDs []int

	sidecar    *grpc.ClientConn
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

// warmAndMeasure runs small rounds until the server is warm, and then measures a whole one.
func (t *Trial) warmAndMeasure(round func(messages int) error) error {
	for began, warm := time.Now(), false; !warm; warm = time.Since(began) >= t.WarmUp {
		if err := round(t.Messages/20 + 1); err != nil {
			return err
		}
	}
	return t.Measure(func() error { return round(t.Messages) })
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
	return context.Cause(ctx)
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
