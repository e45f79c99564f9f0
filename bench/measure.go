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
	peakBytes, startUpNanos  float64
	checkpoints              int
}

// counters are the running totals that a sample is the difference of.
type counters struct {
	serverCPU, clientCPU time.Duration
	checkpoints          int
}

func readCounters(ctx context.Context, process *server.Process, clients []int) (c counters, err error) {
	var serverErr, clientErr error
	c.serverCPU, serverErr = host.Total(process.PIDs(), host.CPUTime)
	c.clientCPU, clientErr = host.Total(append([]int{os.Getpid()}, clients...), host.CPUTime)
	if process.Admin != nil {
		c.checkpoints, err = process.Admin.Checkpoints(ctx)
	}
	return c, errors.Join(serverErr, clientErr, err)
}

// measure runs part, which moves the given number of messages through process.
// Its clients are this process and those listed.
func measure(ctx context.Context, process *server.Process, clients []int, messages int, part func() error) (sample, error) {
	runtime.GC() // the last trial's garbage is not this one's cost
	before, err := readCounters(ctx, process, clients)
	if err != nil {
		return sample{}, err
	}
	start := time.Now()
	if err := part(); err != nil {
		return sample{}, err
	}
	elapsed := time.Since(start)
	after, err := readCounters(ctx, process, clients)
	if err != nil {
		return sample{}, err
	}
	peak, err := host.Total(process.PIDs(), host.PeakResidentBytes)
	return sample{
		result:       float64(messages) / elapsed.Seconds(),
		elapsed:      elapsed,
		serverNanos:  float64(after.serverCPU-before.serverCPU) / float64(messages),
		clientNanos:  float64(after.clientCPU-before.clientCPU) / float64(messages),
		peakBytes:    float64(peak),
		startUpNanos: float64(process.StartUp),
		checkpoints:  after.checkpoints - before.checkpoints,
	}, err
}
