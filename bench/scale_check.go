package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"time"

	"example.com/tribus/bench/internal/host"
	"example.com/tribus/bench/internal/server"
	"example.com/tribus/bench/internal/stats"
	"example.com/tribus/bench/internal/workload"
)

// The free disk that a dataset needs: a generous size for a message and its share
// of the index, and then the journal and the reserve that Tribus keeps.
const (
	diskBytesPerMessage = 300
	diskSlackBytes      = 4 << 30
)

// scaleRun is Tribus's run through one dataset.
type scaleRun struct {
	*workload.Dataset
	messages    int
	figures     []stepFigures
	storedBytes int64
	finished    bool
}

// stepFigures is what one step measured. Zero means that a figure does not apply.
type stepFigures struct {
	name    string
	elapsed time.Duration
	restart bool
	moved   int
	// lateness is the 99th percentile of how long after their time timers arrived.
	lateness time.Duration
	// idleCPU is the share of a core that the busiest process used while idle.
	idleCPU float64

	readBytes, heapBytes, residentBytes int64
}

func planScaleCheck(o options) ([]*scaleRun, error) {
	var runs []*scaleRun
	var names []string
	for _, dataset := range workload.Datasets {
		names = append(names, dataset.Name)
		if o.run.MatchString(dataset.Name) {
			runs = append(runs, &scaleRun{Dataset: dataset, messages: o.scaled(dataset.Messages)})
		}
	}
	if len(runs) == 0 {
		return nil, o.matchesNone(names)
	}
	return runs, nil
}

// checkDiskSpace judges each run alone, since its data is gone before the next starts.
func checkDiskSpace(runs []*scaleRun, freeBytes int64) error {
	for _, run := range runs {
		if need := int64(run.messages)*diskBytesPerMessage + diskSlackBytes; freeBytes < need {
			return fmt.Errorf("%s needs %s of free disk, and -data has %s", run.Name, formatBytes(need), formatBytes(freeBytes))
		}
	}
	return nil
}

// checkScale stores each dataset in Tribus and reports what that cost. One that
// fails keeps the figures it had, and does not stop the others.
func (r *runner) checkScale(ctx context.Context, fileSystem string, stdout io.Writer) error {
	runs, err := planScaleCheck(r.options)
	if err != nil {
		return err
	}
	freeBytes, err := host.FreeBytes(r.lab.Dir)
	if err != nil {
		return err
	}
	if err := checkDiskSpace(runs, freeBytes); err != nil {
		return err
	}
	r.log.Print("building Tribus")
	versions, err := r.lab.Build(ctx, server.Tribus)
	if err != nil {
		return err
	}
	var failures error
	for _, run := range runs {
		if err := r.runDataset(ctx, run); ctx.Err() != nil {
			failures = context.Cause(ctx)
			break
		} else if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", run.Name, err))
		}
	}
	report := scaleReport{options: r.options, machine: host.Describe(), fileSystem: fileSystem, version: versions[0], runs: runs}
	_, err = io.WriteString(stdout, report.markdown())
	return errors.Join(failures, err)
}

func (r *runner) runDataset(ctx context.Context, run *scaleRun) (err error) {
	if err := host.SettleDisk(r.lab.Dir); err != nil {
		return err
	}
	process, err := r.lab.Start(ctx, run.Tribus)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, process.Stop()) }()
	if err := (&scaleTrial{runner: r, scaleRun: run, process: process}).perform(ctx); err != nil {
		return process.WithLog(err)
	}
	run.finished = true
	return nil
}

// scaleTrial takes one server through a dataset.
type scaleTrial struct {
	*runner
	*scaleRun
	process *server.Process
}

func (t *scaleTrial) perform(ctx context.Context) (err error) {
	if err := t.steps(ctx, t.Fill); err != nil {
		return err
	}
	// Nothing comes between the last ack and the kill, so recovery has its full work.
	if err := t.restart(ctx, syscall.SIGKILL, "SIGKILL"); err != nil {
		return err
	}
	if err := t.restart(ctx, syscall.SIGTERM, "SIGTERM"); err != nil {
		return err
	}
	if t.storedBytes, err = t.process.StoredBytes(); err != nil {
		return err
	}
	return t.steps(ctx, t.Finish)
}

// restart ends the server with the signal, starts it again and verifies its data.
func (t *scaleTrial) restart(ctx context.Context, signal syscall.Signal, signalName string) error {
	signalled := time.Now()
	if err := t.process.End(signal); err != nil {
		return fmt.Errorf("%s: %w", signalName, err)
	}
	if signal != syscall.SIGKILL {
		t.record(stepFigures{name: "exit on " + signalName, elapsed: time.Since(signalled)})
	}
	figures := stepFigures{name: "restart after " + signalName, restart: true}
	if err := t.process.Run(ctx); err != nil {
		return fmt.Errorf("%s: %w", figures.name, err)
	}
	figures.elapsed = t.process.StartUp
	var readErr, residentErr error
	figures.readBytes, readErr = host.ReadBytes(t.process.PIDs()[0])
	figures.residentBytes, residentErr = host.PeakResidentBytes(t.process.PIDs()[0])
	if err := errors.Join(readErr, residentErr); err != nil {
		return err
	}
	t.record(figures)
	return t.steps(ctx, t.Verify)
}

func (t *scaleTrial) steps(ctx context.Context, steps []*workload.Step) error {
	for _, step := range steps {
		if err := t.step(ctx, step); err != nil {
			return fmt.Errorf("%s: %w", step.Name, err)
		}
	}
	return nil
}

func (t *scaleTrial) step(ctx context.Context, step *workload.Step) (err error) {
	figures := stepFigures{name: step.Name}
	if step.Moves != nil {
		figures.moved = step.Moves(t.messages)
	}
	trial := &workload.Trial{Endpoints: t.process.Endpoints, Messages: t.messages, Seed: t.seed}
	trial.Measure = func(part func() error) error {
		if step.Idle {
			return figures.measureIdle(t.process.PIDs(), part)
		}
		// A profile is named for the step's row in the table.
		return t.profiled(ctx, t.process, t.Name, len(t.figures)+1, func() error { return figures.measure(t.process.PIDs()[0], part) })
	}
	run := func() error { return step.Run(ctx, trial) }
	if step.Idle {
		err = run() // Polling the heap would be work.
	} else {
		figures.heapBytes, err = t.process.Admin.PeakHeapBytes(ctx, run)
	}
	if err != nil {
		return err
	}
	if figures.residentBytes, err = host.PeakResidentBytes(t.process.PIDs()[0]); err != nil {
		return err
	}
	if len(trial.Latencies) > 0 {
		figures.lateness = stats.P99(trial.Latencies)
	}
	t.record(figures)
	return nil
}

func (t *scaleTrial) record(figures stepFigures) {
	t.figures = append(t.figures, figures)
	t.log.Printf("%-6s %s", t.Name, strings.Join(figures.row(), " | "))
}

// measureIdle runs part, and notes its time and the CPU that the processes used meanwhile.
func (f *stepFigures) measureIdle(pids []int, part func() error) (err error) {
	before := make([]time.Duration, len(pids))
	for i, pid := range pids {
		if before[i], err = host.CPUTime(pid); err != nil {
			return err
		}
	}
	if err := f.measure(pids[0], part); err != nil {
		return err
	}
	for i, pid := range pids {
		after, err := host.CPUTime(pid)
		if err != nil {
			return err
		}
		f.idleCPU = max(f.idleCPU, float64(after-before[i])/float64(f.elapsed))
	}
	return nil
}

// measure runs part, and notes its time and what process pid read meanwhile.
func (f *stepFigures) measure(pid int, part func() error) error {
	before, err := host.ReadBytes(pid)
	if err != nil {
		return err
	}
	start := time.Now()
	if err := part(); err != nil {
		return err
	}
	f.elapsed = time.Since(start)
	after, err := host.ReadBytes(pid)
	f.readBytes = after - before
	return err
}
