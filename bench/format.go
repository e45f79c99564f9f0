package main

import "fmt"

func formatResult(c *contest, result float64) string {
	if c.Latency {
		return formatNanos(result)
	}
	return formatCount(result) + "/s"
}

func formatCount(n float64) string     { return formatScaled(n, "", " k", " M") }
func formatNanos(nanos float64) string { return formatScaled(nanos, " ns", " µs", " ms", " s") }
func formatBytes(bytes int64) string   { return formatScaled(float64(bytes), " B", " kB", " MB", " GB") }
func formatRatio(ratio float64) string { return formatScaled(ratio, "×") }

// formatScaled gives three significant digits, in units that are each a thousand
// of the one before.
func formatScaled(n float64, units ...string) string {
	const roundsToThousand = 999.5
	for ; n >= roundsToThousand; n, units = n/1000, units[1:] {
		if len(units) == 1 {
			return fmt.Sprintf("%.0f%s", n, units[0])
		}
	}
	return fmt.Sprintf("%.3g%s", n, units[0])
}
