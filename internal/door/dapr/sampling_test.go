package dapr_test

import (
	"regexp"
	"testing"
)

func TestSamplingRateDecidesOnlyTheFlag(t *testing.T) {
	const ids = `^00-[0-9a-f]{32}-[0-9a-f]{16}-`
	for rate, want := range map[float64]string{0: `^$`, 1e-300: ids + `00$`, 1: ids + `01$`} {
		c := noApp()
		c.configuration.SamplingRate = rate
		s := startSidecar(t, c)
		must(t, s.call("PublishEvent", order("", "")))
		parent := decode(t, receive(t, s.watch("orders", "test")).Body)["traceparent"].(string)
		if !regexp.MustCompile(want).MatchString(parent) {
			t.Errorf("at the rate %g the trace is %q, want %s", rate, parent, want)
		}
	}
}
