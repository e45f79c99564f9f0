package ingest

import "testing"

// The library would try every second of five years before it gave up.
func TestCronFieldThatSelectsNothingIsRefusedWithoutASearch(t *testing.T) {
	for _, pattern := range []string{", * * * * *", "* , * * * *", "* * , * * *"} {
		if _, ok := parseCron(pattern); ok {
			t.Errorf("%q was accepted", pattern)
		}
	}
}
