package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/tribus/bench/internal/host"
	"example.com/tribus/bench/internal/server"
	"example.com/tribus/bench/internal/stats"
	"example.com/tribus/bench/internal/workload"
)

type runner struct {
	options
	lab *server.Lab
	log *log.Logger
}

// build compiles every server that takes part, and returns the programs' versions.
func (r *runner) build(ctx context.Context, contests []*contest) ([]string, error) {
	r.log.Print("building the servers")
	var versions []string
	for _, spec := range servers(contests) {
		programs, err := r.lab.Build(ctx, spec)
		if err != nil {
			return nil, err
		}
		versions = append(versions, programs...)
	}
	slices.Sort(versions)
	return slices.Compact(versions), nil
}

// runAll fills in the contests' samples. A contest that fails does not stop the others.
func (r *runner) runAll(ctx context.Context, contests []*contest) error {
	var failed []string
	for _, c := range contests {
		err := r.runRounds(ctx, c)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			r.log.Printf("FAILED %s: %v", c.Name, err)
			c.failed = true
			failed = append(failed, c.Name)
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("failed: %s", strings.Join(failed, " "))
	}
	return nil
}

// runRounds has the servers take turns, so that a machine whose speed drifts
// treats them alike.
func (r *runner) runRounds(ctx context.Context, c *contest) error {
	for round := 1; round <= r.rounds; round++ {
		for _, s := range c.sides {
			sample, err := r.runTrial(ctx, c, s, round)
			if err != nil {
				return fmt.Errorf("%s, round %d: %w", s.Server.Name, round, err)
			}
			s.samples = append(s.samples, sample)
			r.log.Printf("%-22s %d/%d  %-20s %12s  CPU %9s  client %9s  %5.1f s", c.Name, round, r.rounds, s.Server.Name,
				formatResult(c, sample.result), formatNanos(sample.serverNanos), formatNanos(sample.clientNanos), sample.elapsed.Seconds())
		}
	}
	return nil
}

func (r *runner) runTrial(ctx context.Context, c *contest, s *side, round int) (result sample, err error) {
	process, err := r.lab.Start(ctx, s.Server)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, process.Stop()) }()

	trial := &workload.Trial{Endpoints: process.Endpoints, Messages: s.Messages, Seed: r.seed}
	trial.Measure = func(part func() error) error {
		if err := host.SettleDisk(r.lab.Dir); err != nil {
			return err
		}
		return r.profiled(ctx, process, c.Name, round, func() (err error) {
			result, err = measure(ctx, process, trial.ClientPIDs, s.Messages, part)
			return err
		})
	}
	if err := c.Run(ctx, trial); err != nil {
		return result, process.WithLog(err)
	}
	if c.Latency {
		result.result = float64(stats.Median(trial.Latencies))
	}
	return result, nil
}

// profiled runs part, and saves Tribus's CPU profile of it if the options ask for that.
func (r *runner) profiled(ctx context.Context, process *server.Process, name string, number int, part func() error) error {
	if r.profileDir == "" || process.Admin == nil {
		return part()
	}
	finish, err := process.Admin.StartProfile(ctx)
	if err != nil {
		return err
	}
	err = part()
	return errors.Join(err, r.saveProfile(name, number, finish))
}

func (r *runner) saveProfile(name string, number int, finish func() ([]byte, error)) error {
	profile, err := finish()
	if err != nil {
		return fmt.Errorf("fetch profile: %w", err)
	}
	if err := os.MkdirAll(r.profileDir, 0o750); err != nil {
		return err
	}
	file := fmt.Sprintf("%s-%d.pprof", strings.ReplaceAll(name, "/", "-"), number)
	return os.WriteFile(filepath.Join(r.profileDir, file), profile, 0o600)
}
