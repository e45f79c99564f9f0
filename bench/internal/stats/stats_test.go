package stats

import (
	"slices"
	"testing"
	"time"
)

func TestMedianAndSpread(t *testing.T) {
	for _, c := range []struct {
		samples        []float64
		median, spread float64
	}{
		{[]float64{7}, 7, 0},
		{[]float64{0, 0}, 0, 0},
		{[]float64{3, 1}, 2, 1},
		{[]float64{110, 90, 100}, 100, 0.2},
		{[]float64{1, 401, 3, 5}, 4, 100},
	} {
		before := slices.Clone(c.samples)
		if got := Median(c.samples); got != c.median {
			t.Errorf("Median(%v) = %v, want %v", before, got, c.median)
		}
		if got := Spread(c.samples); got != c.spread {
			t.Errorf("Spread(%v) = %v, want %v", before, got, c.spread)
		}
		if !slices.Equal(c.samples, before) {
			t.Errorf("%v was reordered to %v", before, c.samples)
		}
	}
}

func TestMedianOfDurations(t *testing.T) {
	if got := Median([]time.Duration{time.Hour, 20, 10, 30}); got != 25 {
		t.Errorf("got %v, want 25ns", got)
	}
}
