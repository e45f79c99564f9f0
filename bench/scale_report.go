package main

import (
	"fmt"
	"strings"
	"time"

	"example.com/tribus/bench/internal/server"
)

const (
	heapTargetBytes = 256e6
	latenessTarget  = 100 * time.Millisecond
	idleCPUTarget   = 0.02
	restartTarget   = 3 * time.Second
)

var scaleLegend = fmt.Sprintf(`Heap is the most that the server showed during the step, polled every %v: its Go heap's objects, including garbage not yet collected.
It cannot be polled during recovery. Resident is the peak since the process started, recovery included. A megabyte is a million bytes.
A restart is timed from the start of the process to the first 200 from /healthz, with the page cache as the last process left it.
Read is what the server took in through system calls, from files, cached or not, and from sockets, the polls included.
`, server.HeapPollInterval)

var scaleColumns = []string{"Step", "Time", "Rate", "Read", "Heap", "Resident", "Target"}

type scaleReport struct {
	options
	machine, fileSystem, version string
	runs                         []*scaleRun
}

func (r scaleReport) markdown() string {
	var out strings.Builder
	writeMachine(&out, r.machine, r.fileSystem)
	fmt.Fprintf(&out, "Program: %s. Scale: %g. Seed: %d.\n\n", r.version, r.scale, r.seed)
	for _, run := range r.runs {
		fmt.Fprintf(&out, "**%s** of %s. %s", run.Name, formatCount(float64(run.messages)), run.About)
		if run.storedBytes > 0 {
			fmt.Fprintf(&out, " The data folder holds %s.", formatBytes(run.storedBytes))
		}
		out.WriteString("\n\n")
		writeHeader(&out, scaleColumns)
		for _, figures := range run.figures {
			writeRow(&out, figures.row())
		}
		out.WriteString("\n")
	}
	out.WriteString(scaleLegend)
	writeWarnings(&out, r.warnings())
	return out.String()
}

func (r scaleReport) warnings() []string {
	var warnings []string
	for _, run := range r.runs {
		if !run.finished {
			warnings = append(warnings, run.Name+" did not finish its steps.")
		}
	}
	if r.scale < 1 {
		warnings = append(warnings, "The targets are for a -scale of 1, so meeting them here proves little.")
	}
	if r.profileDir != "" {
		warnings = append(warnings, profiledWarning)
	}
	return warnings
}

func (f stepFigures) row() []string {
	var rate, target string
	if f.moved > 0 {
		rate = formatCount(float64(f.moved)/f.elapsed.Seconds()) + "/s"
	}
	if f.restart {
		target = fmt.Sprintf("≤ %s %s", formatNanos(float64(restartTarget)), outcome(f.elapsed <= restartTarget))
	} else if f.heapBytes > 0 {
		target = fmt.Sprintf("heap ≤ %s %s", formatBytes(heapTargetBytes), outcome(f.heapBytes <= heapTargetBytes))
	}
	if f.idleCPU > 0 {
		target = fmt.Sprintf("%.2f%% of a core, ≤ %g%% %s", 100*f.idleCPU, 100*idleCPUTarget, outcome(f.idleCPU <= idleCPUTarget))
	}
	if f.lateness > 0 {
		target += fmt.Sprintf("; 99%% within %s, ≤ %s %s", formatNanos(float64(f.lateness)), formatNanos(float64(latenessTarget)), outcome(f.lateness <= latenessTarget))
	}
	size := func(bytes int64) string {
		if bytes == 0 {
			return ""
		}
		return formatBytes(bytes)
	}
	return []string{f.name, formatNanos(float64(f.elapsed)), rate, size(f.readBytes), size(f.heapBytes), size(f.residentBytes), target}
}
