package main

import (
	"strings"
	"testing"
	"time"
)

func plannedScaleCheck(t *testing.T, args ...string) scaleReport {
	t.Helper()
	o, err := parseOptions(append(args, "-scale-check"))
	if err != nil {
		t.Fatal(err)
	}
	runs, err := planScaleCheck(o)
	if err != nil {
		t.Fatal(err)
	}
	return scaleReport{options: o, runs: runs}
}

func TestScaleReportJudgesTargets(t *testing.T) {
	r := plannedScaleCheck(t, "-run", "kv", "-scale", "0.5")
	r.runs[0].figures = []stepFigures{
		{name: "fill", elapsed: 10 * time.Second, moved: 2_500_000, heapBytes: 257e6, residentBytes: 300e6},
		{name: "slow", elapsed: 3100 * time.Millisecond, restart: true, readBytes: 64e6},
		{name: "quick", elapsed: 3 * time.Second, restart: true},
		{name: "read", elapsed: time.Minute, heapBytes: 256e6},
	}
	got := r.markdown()
	for _, want := range []string{
		"**kv** of 2.5 M.",
		"| fill | 10 s | 250 k/s |  | 257 MB | 300 MB | heap ≤ 256 MB **missed** |",
		"| slow | 3.1 s |  | 64 MB |  |  | ≤ 3 s **missed** |",
		"| quick | 3 s |  |  |  |  | ≤ 3 s met |",
		"| read | 60 s |  |  | 256 MB |  | heap ≤ 256 MB met |",
		"kv did not finish",
		"targets are for a -scale of 1",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func TestScaleCheckNeedsRoomForItsLargestDataset(t *testing.T) {
	runs := plannedScaleCheck(t).runs
	if err := checkDiskSpace(runs, 10e9); err == nil || !strings.Contains(err.Error(), "stream needs 19.3 GB") {
		t.Errorf("with 10 GB: %v", err)
	}
	if err := checkDiskSpace(runs, 20e9); err != nil {
		t.Errorf("with 20 GB: %v", err)
	}
}

func TestScaleCheckRefusesFlagsThatItWouldIgnore(t *testing.T) {
	for flag, value := range map[string]string{"-rounds": "5", "-only": "peer"} {
		if _, err := parseOptions([]string{"-scale-check", flag, value}); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s: %v", flag, err)
		}
	}
}
