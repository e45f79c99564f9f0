// Package stats summarises repeated measurements.
package stats

import "slices"

// Median returns the middle sample, or the mean of the middle two. It needs at
// least one sample and leaves their order alone.
func Median[T ~int64 | ~float64](samples []T) T {
	sorted := slices.Sorted(slices.Values(samples))
	low, high := sorted[(len(sorted)-1)/2], sorted[len(sorted)/2]
	return low + (high-low)/2
}

// P99 returns the sample that 99% are at or below. It needs at least one.
func P99[T ~int64 | ~float64](samples []T) T {
	return slices.Sorted(slices.Values(samples))[(len(samples)*99+99)/100-1]
}

// Spread returns the range of the samples as a fraction of their median. With a
// handful of rounds the extremes say more than a standard deviation would.
func Spread(samples []float64) float64 {
	width := slices.Max(samples) - slices.Min(samples)
	if width == 0 {
		return 0
	}
	return width / Median(samples)
}
