package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"example.com/tribus/internal/bridge"
)

func bridgeProgress(r bridge.Report) string {
	line := fmt.Sprintf("Copied %d", r.Copied)
	if r.Mode == bridge.ModeMirror {
		line += fmt.Sprintf(", %d to go", r.Remaining)
	}
	var pending int64
	for _, p := range r.Pending {
		pending += p.Count
	}
	if pending > 0 {
		line += fmt.Sprintf(", %d pending at the source", pending)
	}
	return line
}

var pendingKinds = map[string]string{
	bridge.PendingDelayed:    "delayed messages and retries",
	bridge.PendingTimers:     "timers",
	bridge.PendingHalf:       "half messages, at most",
	bridge.PendingPopRetries: "retries of a popping group, which only the source can deliver",
	bridge.PendingHeld:       "delayed, retried or half messages",
}

func printBridgeReport(w io.Writer, r bridge.Report) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for i, t := range r.Topics {
		if r.Mode == bridge.ModeRelay {
			if i == 0 {
				fmt.Fprintln(table, "TOPIC\tCOPIED")
			}
			fmt.Fprintf(table, "%s\t%d\n", printable(t.Name), t.Copied)
			continue
		}
		if i == 0 {
			fmt.Fprintln(table, "TOPIC\tQUEUES\tCOPIED\tTO GO\tGROUPS, AND HOW FAR BEHIND")
		}
		var groups []string
		for _, name := range slices.Sorted(maps.Keys(t.Groups)) {
			groups = append(groups, fmt.Sprint(printable(name), " ", t.Groups[name]))
		}
		if groups == nil {
			groups = []string{"-"}
		}
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%s\n", printable(t.Name), t.Queues, t.Copied, t.Remaining, strings.Join(groups, ", "))
	}
	if len(r.Pending) > 0 {
		fmt.Fprintln(table, "\nPending at the source, and not copied. Keep it running, and bridge again:")
	}
	for _, p := range r.Pending {
		fmt.Fprintf(table, "  %s\t%d\t%s\n", printable(p.Where), p.Count, pendingKinds[p.Kind])
	}
	for _, note := range r.Notes {
		fmt.Fprintf(table, "Note: %s.\n", printable(note))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := io.WriteString(w, text.String())
	return err
}
