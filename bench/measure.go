package main

import (
	"context"
	"errors"
	"os"
	"runtime"
	"time"

	"example.com/tribus/bench/internal/host"
	"example.com/tribus/bench/internal/server"
)

// sample is what one trial measured.
type sample struct {
	result                   float64 // messages a second, or a latency in nanoseconds
	elapsed                  time.Duration
	serverNanos, clientNanos float64 // CPU per message
	peakBytes                float64
	checkpoints              int
}

// counters are the running totals that a sample is the difference of.
type counters struct {
	serverCPU, clientCPU time.Duration
	checkpoints          int
}

func readCounters(ctx context.Context, process *server.Process) (c counters, err error) {
	var serverErr, clientErr error
	c.serverCPU, serverErr = host.CPUTime(process.PID())
	c.clientCPU, clientErr = host.CPUTime(os.Getpid())
	if process.Admin != nil {
		c.checkpoints, err = process.Admin.Checkpoints(ctx)
	}
	return c, errors.Join(serverErr, clientErr, err)
}

// measure runs part, which moves the given number of messages through process.
func measure(ctx context.Context, process *server.Process, messages int, part func() error) (sample, error) {
	runtime.GC() // the last trial's garbage is not this one's cost
	before, err := readCounters(ctx, process)
	if err != nil {
		return sample{}, err
	}
	start := time.Now()
	if err := part(); err != nil {
		return sample{}, err
	}
	elapsed := time.Since(start)
	after, err := readCounters(ctx, process)
	if err != nil {
		return sample{}, err
	}
	peak, err := host.PeakResidentBytes(process.PID())
	return sample{
		result:      float64(messages) / elapsed.Seconds(),
		elapsed:     elapsed,
		serverNanos: float64(after.serverCPU-before.serverCPU) / float64(messages),
		clientNanos: float64(after.clientCPU-before.clientCPU) / float64(messages),
		peakBytes:   float64(peak),
		checkpoints: after.checkpoints - before.checkpoints,
	}, err
}
