//go:build interop

package dapr

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/tribus/internal/binarytest"
)

// A scenario is a request, and the app's answers to what that delivers.
type scenario struct {
	name    string
	request func(t testing.TB, s *sidecar) fields
	script  []answer
}

// An outcome is all that a publisher and an app see of a scenario.
type outcome struct {
	reply      fields
	deliveries []fields
}

// TestDaprdDifferential plays each scenario to daprd on Redis, and expects the
// same of Tribus but for the differences in exceptions_test.go. A delivery too
// many may come late, and then fails the next scenario.
func TestDaprdDifferential(t *testing.T) {
	needDaprd(t)
	for _, protocol := range []string{"http", "grpc", "stream"} {
		t.Run(protocol, func(t *testing.T) { compare(t, protocol, scenarios(protocol)) })
	}
	for _, protocol := range []string{"http", "grpc"} {
		t.Run(protocol+" with tokens", func(t *testing.T) {
			compare(t, protocol, tokenScenarios(), "DAPR_API_TOKEN="+apiToken, "APP_API_TOKEN=for-the-app")
		})
		for _, rate := range []string{"1", "1e-15"} {
			t.Run(protocol+" with sampling rate "+rate, func(t *testing.T) { compare(t, protocol, traceScenarios(), "TEST_SAMPLING_RATE="+rate) })
		}
	}
}

// compare runs both sidecars with the environment variables, for an app of the protocol.
func compare(t *testing.T, protocol string, scenarios []scenario, env ...string) {
	t.Parallel()
	reference := daprdOnRedis(t)
	theirApp, theirs := attachShop(t, reference, protocol, env)
	ourApp, ours := attachShop(t, tribus(t), protocol, env)
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			theirApp.follow(s.script...)
			want := outcome{reply: s.request(t, theirs)}
			awaitDrained(t, reference.redisPort)
			want.deliveries = theirApp.take()
			want.normalise()
			want.applyExceptions(protocol + "/" + s.name)

			ourApp.follow(s.script...)
			got := outcome{reply: s.request(t, ours)}
			got.deliveries = ourApp.await(t, len(want.deliveries))
			got.normalise()
			if differences := got.differences(want); differences != "" {
				t.Error(differences)
			}
		})
	}
}

func attachShop(t testing.TB, p platform, protocol string, env []string) (*recorder, *sidecar) {
	p.env = env
	app := &recorder{subscriptions: shopSubscriptions}
	components := resources(t, p.component("pubsub"), p.component("once"), p.component("picky"), p.component("scoped", "allowedTopics", "open"))
	return app, app.attach(t, p, protocol, components, "--resources-path=testdata/retries", "--max-body-size=64Ki")
}

// awaitDrained waits until every group in Redis has acknowledged every message.
func awaitDrained(t testing.TB, port string) {
	const countBusy = `
		local busy = 0
		for _, key in ipairs(redis.call('KEYS', '*')) do
			redis.setresp(3)
			for _, group in ipairs(redis.call('XINFO', 'GROUPS', key)) do
				busy = busy + group.map.pending + group.map.lag
			end
		end
		return busy`
	binarytest.Eventually(t, "daprd has delivered everything", func() bool {
		output, err := exec.CommandContext(t.Context(), "redis-cli", "-h", "127.0.0.1", "-p", port, "EVAL", countBusy, "0").Output()
		must(t, err)
		return string(output) == "0\n"
	})
}

// What differs from run to run. The scenarios' own ids and times match none of these.
var variables = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	{regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`), "UUID"},
	{regexp.MustCompile(`20[2-9]\d-\d\d-\d\dT\d\d:\d\d:\d\dZ`), "TIME"},
	{regexp.MustCompile(`20[2-9]\d-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+Z`), "FINE-TIME"},
	{regexp.MustCompile(`00-` + traceID + `-[0-9a-f]{16}-`), "00-CALLERS-TRACE-SPAN-"},
	{regexp.MustCompile(`00-0{32}-0{16}-00`), "NO-TRACE"},
	{regexp.MustCompile(`00-[0-9a-f]{32}-[0-9a-f]{16}-`), "00-NEW-TRACE-SPAN-"},
}

func (o outcome) all() []fields { return append([]fields{o.reply}, o.deliveries...) }

func (o outcome) normalise() {
	for _, f := range o.all() {
		// A raw subscription gets a dead letter's envelope as bytes.
		if data, err := base64.StdEncoding.DecodeString(strings.Trim(f["event.data_base64"], `"`)); err == nil && bytes.Contains(data, []byte("specversion")) {
			f.remove("event.data_base64")
			f.setText("event.data_base64", string(data))
		}
		for path := range f {
			for _, v := range variables {
				f[path] = v.pattern.ReplaceAllString(f[path], v.replacement)
			}
		}
		if _, ok := f["header.grpc-trace-bin"]; ok {
			f.set("header.grpc-trace-bin", "BINARY-TRACE")
		}
	}
}

func (o outcome) differences(want outcome) string {
	if len(o.deliveries) != len(want.deliveries) {
		return fmt.Sprintf("\ngot  %v and deliveries to %v\nwant %v and deliveries to %v",
			o.reply, summaries(o.deliveries, "route"), want.reply, summaries(want.deliveries, "route"))
	}
	var text strings.Builder
	for i, got := range o.all() {
		wanted := want.all()[i]
		both := maps.Clone(got)
		maps.Copy(both, wanted)
		for _, path := range slices.Sorted(maps.Keys(both)) {
			if got[path] != wanted[path] && (wanted[path] != anyValue || len(got[path]) <= len(`""`)) {
				place := "reply"
				if i > 0 {
					place = fmt.Sprint("delivery ", i)
				}
				fmt.Fprintf(&text, "\n%s, %s: got [%.200s], want [%.200s]", place, path, got[path], wanted[path])
			}
		}
	}
	return text.String()
}
