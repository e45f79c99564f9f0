package main

import (
	"strings"
	"testing"
)

func planned(t *testing.T, args ...string) report {
	t.Helper()
	o, err := parseOptions(args)
	if err != nil {
		t.Fatal(err)
	}
	contests, err := plan(o)
	if err != nil {
		t.Fatal(err)
	}
	return report{options: o, contests: contests}
}

func TestHeadlineRegex(t *testing.T) {
	var names []string
	for _, c := range planned(t, "-run", "128|pull").contests {
		names = append(names, c.Name)
	}
	if got := strings.Join(names, " "); got != "raw/core-128 raw/durable-128 raw/pull-ack" {
		t.Errorf("selected %s", got)
	}
}

func TestReportJudgesTargetsAndCheckpoints(t *testing.T) {
	r := planned(t, "-run", "128|pull|raw/request", "-rounds", "2")
	fill := func(c *contest, results ...sample) {
		for i, s := range c.sides {
			s.samples = []sample{results[i], results[i]}
		}
	}
	core, request, durable, pull := r.contests[0], r.contests[1], r.contests[2], r.contests[3]
	fill(core, sample{result: 2e6, serverNanos: 400}, sample{result: 6e6, serverNanos: 240})
	fill(request, sample{result: 60e3, serverNanos: 1}, sample{result: 30e3, serverNanos: 1})
	fill(durable, sample{result: 400e3, serverNanos: 1}, sample{result: 8e3, serverNanos: 1}, sample{result: 1e6, checkpoints: 6})
	durable.tribus().samples[1].checkpoints = 4
	fill(pull, sample{result: 1}, sample{result: 9})
	pull.failed = true

	got := r.markdown()
	for _, want := range []string{
		"| raw/core-128 | nats-server | 10 M | 2 M/s | 0% | 3× | ≥ 2.5× met; CPU ≤ 0.5× **missed** | 400 ns | 0.6× |",
		"| 60 µs | 0% | 0.5× | ≤ 0.7× met |",
		"| 2.5× | ≥ 3× **missed** |",
		"| JetStream synced | 15 k | 8 k/s | 0% | 125× | ≥ 50× met |",
		"| 4 (too few) |",
		"fewer than 5 checkpoints in raw/durable-128,",
		"raw/pull-ack failed",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
	if strings.Contains(got, "9×") {
		t.Errorf("a failed workload has figures:\n%s", got)
	}
}

func TestFormatCount(t *testing.T) {
	for n, want := range map[float64]string{0: "0", 999: "999", 999.7: "1 k", 12_345: "12.3 k", 999_600: "1 M", 2e9: "2000 M"} {
		if got := formatCount(n); got != want {
			t.Errorf("%v: got %q, want %q", n, got, want)
		}
	}
}
