package e2e

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/internal/binarytest"
	"example.com/tribus/internal/bridge"
)

func TestKilledBridgeGoesOnWhereItStopped(t *testing.T) {
	t.Parallel()
	const count = 3000
	from, to := serve(t), serve(t)
	source, destination := from.jetStream(), to.jetStream()
	_, err := source.CreateStream(t.Context(), jetstream.StreamConfig{Name: "ORDERS", Subjects: []string{"orders"}})
	must(t, err)
	for n := range count {
		_, err := source.PublishAsync("orders", []byte(strconv.Itoa(n)))
		must(t, err)
	}
	receive(t, "the acks", source.PublishAsyncComplete())
	stored := func() uint64 {
		if stream, err := destination.Stream(t.Context(), "ORDERS"); err == nil {
			return stream.CachedInfo().State.Msgs
		}
		return 0
	}

	args := []string{"bridge", "--from", "nats://" + from.addresses["nats"], "--to", "nats://" + to.addresses["nats"], "ORDERS"}
	killed := spawn(t, append(args, "--follow")...)
	binarytest.Eventually(t, "the bridge has begun", func() bool { return stored() > 0 })
	killed.Kill()
	lines := strings.Split(strings.TrimSpace(run(t, "", append(args, "--json")...).Stdout), "\n")
	var report bridge.Report
	if must(t, json.Unmarshal([]byte(lines[len(lines)-1]), &report)); !report.Done || report.Copied >= count {
		t.Errorf("got %+v", report)
	}
	run(t, "", args...).ExpectOutput(t, "TOPIC   QUEUES  COPIED  TO GO  GROUPS, AND HOW FAR BEHIND\nORDERS  1       0       0      -\n")

	// What was on its way at the kill may have been stored twice.
	next := 0
	for line := range strings.Lines(to.cli("", "sub", "orders", "--json", "--count", strconv.FormatUint(stored(), 10)).Stdout) {
		var m struct{ Body string }
		must(t, json.Unmarshal([]byte(line), &m))
		if n, _ := strconv.Atoi(m.Body); n > next {
			t.Fatalf("%d came before %d", n, next)
		} else if n == next {
			next++
		}
	}
	if next != count {
		t.Errorf("message %d is missing", next)
	}
}

func TestBridgeErrorsSayWhatToDo(t *testing.T) {
	t.Parallel()
	const a, b = "rocketmq://127.0.0.1:0", "rocketmq://user:secret@127.0.0.1:0"
	run(t, "", "bridge", "--from", a, "orders").ExpectFailure(t, 2, "--from and --to")
	run(t, "", "bridge", "--from", a, "--to", b).ExpectFailure(t, 2, "--all")
	run(t, "", "bridge", "--from", a, "--to", a, "orders").ExpectFailure(t, 1, "the same broker")
	run(t, "", "bridge", "--from", "missing.yaml", "--to", b, "orders").ExpectFailure(t, 1, "--from: it is neither")
	run(t, "", "bridge", "--from", a, "--to", "tribus://127.0.0.1:0", "--all").ExpectFailure(t, 1, "name the topics")
	run(t, "", "bridge", "--from", a, "--to", b, "--idle", "1s", "orders").ExpectFailure(t, 1, "needs --messages-only")
	run(t, "", "bridge", "--from", a, "--to", b, "orders").ExpectFailure(t, 1, "the source: no NameServer answers")
}
