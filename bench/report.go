package main

import (
	"fmt"
	"slices"
	"strings"

	"example.com/tribus/bench/internal/stats"
)

// minCheckpoints is how many a durable publish run must cross to have paid for
// syncing segments and recycling the journal.
const minCheckpoints = 5

const legend = `Figures are medians of the rounds; spread is their range over their median. A time is the p50 of one exchange.
A ratio is Tribus's figure divided by that row's. CPU is user and system time per message in the measured part.
Memory is the peak resident size of the server's processes, mapped files included. Start-up is from an empty folder to accepting work.
Checkpoints are the fewest that Tribus completed in a measured part.
`

const profiledWarning = "Tribus was being profiled, which slows it."

var columns = []string{
	"Workload", "Server", "Messages", "Median", "Spread", "Ratio", "Target",
	"Server CPU", "CPU ratio", "Client CPU", "Memory", "Start-up", "Checkpoints",
}

type report struct {
	options
	machine, fileSystem string
	versions            []string
	contests            []*contest
}

func (r report) markdown() string {
	var out strings.Builder
	writeMachine(&out, r.machine, r.fileSystem)
	fmt.Fprintf(&out, "Programs: %s. Rounds: %d, each with fresh servers in turn. Scale: %g. Seed: %d.\n\n",
		strings.Join(r.versions, ", "), r.rounds, r.scale, r.seed)

	writeHeader(&out, columns)
	for _, c := range r.contests {
		name := c.Name
		for _, s := range c.sides {
			if !c.failed && len(s.samples) > 0 {
				writeRow(&out, row(name, c, s))
				name = ""
			}
		}
	}
	out.WriteString("\n" + legend)
	writeWarnings(&out, r.warnings())

	out.WriteString("\n| Server | Durability |\n| --- | --- |\n")
	described := map[string]bool{}
	for _, spec := range servers(r.contests) {
		if !described[spec.Name] {
			writeRow(&out, []string{spec.Name, spec.Durability})
		}
		described[spec.Name] = true
	}
	out.WriteString("\n| Workload | What it does |\n| --- | --- |\n")
	for _, c := range r.contests {
		writeRow(&out, []string{c.Name, c.About})
	}
	return out.String()
}

func (r report) warnings() []string {
	var warnings, short []string
	for _, c := range r.contests {
		if c.failed {
			warnings = append(warnings, c.Name+" failed, and has no figures.")
			continue
		}
		if len(c.sides[len(c.sides)-1].samples) < r.rounds {
			warnings = append(warnings, c.Name+" did not finish its rounds.")
		}
		if c.tooShort() {
			short = append(short, c.Name)
		}
	}
	if len(short) > 0 {
		warnings = append(warnings, fmt.Sprintf("Tribus crossed fewer than %d checkpoints in %s, so those figures may leave out their cost. A larger -scale includes it.",
			minCheckpoints, strings.Join(short, ", ")))
	}
	if r.profileDir != "" {
		warnings = append(warnings, profiledWarning)
	}
	return warnings
}

func (c *contest) tooShort() bool {
	return c.DurablePublish && c.tribus() != nil && c.tribus().fewestCheckpoints() < minCheckpoints
}

func row(name string, c *contest, s *side) []string {
	var ratio, cpuRatio, target, checkpoints string
	if tribus := c.tribus(); s == tribus {
		checkpoints = fmt.Sprint(s.fewestCheckpoints())
		if c.tooShort() {
			checkpoints += " (too few)"
		}
	} else if tribus != nil {
		of := func(figure func(sample) float64) float64 { return tribus.median(figure) / s.median(figure) }
		ratio, cpuRatio, target = formatRatio(of(result)), formatRatio(of(serverNanos)), verdict(c, s, of)
	}
	return []string{
		name, s.Server.Name, formatCount(float64(s.Messages)),
		formatResult(c, s.median(result)), fmt.Sprintf("%.0f%%", 100*stats.Spread(s.values(result))), ratio, target,
		formatNanos(s.median(serverNanos)), cpuRatio, formatNanos(s.median(clientNanos)),
		fmt.Sprintf("%.0f MiB", s.median(peakBytes)/(1<<20)), formatNanos(s.median(startUpNanos)), checkpoints,
	}
}

// verdict states the targets against a peer, and whether the ratios meet them.
func verdict(c *contest, peer *side, ratioOf func(figure func(sample) float64) float64) string {
	var parts []string
	judge := func(bound string, target float64, met bool) {
		if target != 0 {
			parts = append(parts, fmt.Sprintf("%s %g× %s", bound, target, outcome(met)))
		}
	}
	if c.Latency {
		judge("≤", peer.Target, ratioOf(result) <= peer.Target)
	} else {
		judge("≥", peer.Target, ratioOf(result) >= peer.Target)
	}
	judge("CPU ≤", peer.CPUTarget, ratioOf(serverNanos) <= peer.CPUTarget)
	judge("memory ≤", peer.MemoryTarget, ratioOf(peakBytes) <= peer.MemoryTarget)
	judge("start-up ≤", peer.StartUpTarget, ratioOf(startUpNanos) <= peer.StartUpTarget)
	return strings.Join(parts, "; ")
}

func outcome(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

func writeMachine(out *strings.Builder, machine, fileSystem string) {
	fmt.Fprintf(out, "Machine: %s. Data on %s. Client and server share the cores, over loopback.\n\n", machine, fileSystem)
}

func writeWarnings(out *strings.Builder, warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintf(out, "\n**Warning:** %s\n", warning)
	}
}

func writeHeader(out *strings.Builder, names []string) {
	writeRow(out, names)
	writeRow(out, slices.Repeat([]string{"---"}, len(names)))
}

func writeRow(out *strings.Builder, cells []string) {
	out.WriteString("| " + strings.Join(cells, " | ") + " |\n")
}

func result(s sample) float64       { return s.result }
func serverNanos(s sample) float64  { return s.serverNanos }
func clientNanos(s sample) float64  { return s.clientNanos }
func startUpNanos(s sample) float64 { return s.startUpNanos }
func peakBytes(s sample) float64    { return s.peakBytes }

func (s *side) values(figure func(sample) float64) []float64 {
	values := make([]float64, len(s.samples))
	for i, sample := range s.samples {
		values[i] = figure(sample)
	}
	return values
}

func (s *side) median(figure func(sample) float64) float64 { return stats.Median(s.values(figure)) }

func (s *side) fewestCheckpoints() int {
	return slices.MinFunc(s.samples, func(a, b sample) int { return a.checkpoints - b.checkpoints }).checkpoints
}
