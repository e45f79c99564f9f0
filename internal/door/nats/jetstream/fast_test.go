package jetstream_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	js "github.com/nats-io/nats.go/jetstream"
)

// sendFast publishes steps of fast batches, and returns the answers, each after the step it is for.
func (f *fixture) sendFast(subject, steps string) string {
	inbox := f.nc.NewInbox() + "."
	sub := f.subscribe(inbox + ">")
	for line := range strings.Lines(steps) {
		m := parseRequest(strings.TrimSpace(line))
		m.Subject, m.Reply = subject, inbox+m.Subject+".$FI"
		check(f.t, f.nc.PublishMsg(m))
	}
	// This is refused, after all else is answered.
	const last = "last.$FI"
	check(f.t, f.nc.PublishRequest(subject, inbox+last, nil))
	var answers strings.Builder
	for {
		m := must(sub.NextMsgWithContext(f.ctx))
		step := strings.TrimPrefix(m.Subject, inbox)
		if step == last {
			return answers.String()
		}
		fmt.Fprintln(&answers, strings.TrimSuffix(step, ".$FI"), summarize(m))
	}
}

func TestFastBatchAcksOnlyWhatIsSynced(t *testing.T) {
	const messages = 5000
	f := start(t)
	f.create(js.StreamConfig{Name: "s", AllowBatchPublish: true})
	sub := f.subscribe("acks.>")
	for seq := 1; seq <= messages; seq++ {
		check(t, f.nc.PublishRequest("s", fmt.Sprintf("acks.b.100.fail.%d.%d.$FI", seq, min(seq-1, 1)), []byte("x")))
	}
	var ack struct{ Seq uint64 }
	for ack.Seq < messages/2 {
		check(t, json.Unmarshal(must(sub.NextMsgWithContext(f.ctx)).Data, &ack))
	}
	f = f.afterPowerLoss()
	if state := f.state("s"); state.Msgs < ack.Seq {
		t.Fatalf("%d messages were acknowledged, and %d survived", ack.Seq, state.Msgs)
	}
	// The batch is gone, and its slot serves the next.
	stored := f.state("s").LastSeq
	equal(t, f.sendFast("s", "b.100.fail.5001.1\nc.9.fail.1.0\nc.9.fail.2.2"), fmt.Sprintf(
		`b.100.fail.5001.1 {error:{code:400 description:batch publish ID unknown err_code:10208} seq:0 stream:s}
c.9.fail.1.0 {msgs:9 seq:0 type:ack}
c.9.fail.2.2 {batch:c count:2 seq:%d stream:s}
`, stored+2))
}

func TestOpenFastBatchesAreBounded(t *testing.T) {
	const limit = 1000
	f := start(t)
	f.create(js.StreamConfig{Name: "s", AllowBatchPublish: true})
	var steps strings.Builder
	for id := range limit + 1 {
		fmt.Fprintf(&steps, "%d.10.fail.1.0\n", id)
	}
	answers := f.sendFast("s", steps.String())
	equal(t, strings.Count(answers, "type:ack"), limit)
	equal(t, strings.Count(answers, "err_code:10211"), 1)

	f.sendFast("s", "7.10.fail.2.3")
	equal(t, f.sendFast("s", "next.10.fail.1.0"), "next.10.fail.1.0 {msgs:10 seq:0 type:ack}\n")
}

func TestFastBatchRefusesCountersAndDelays(t *testing.T) {
	f := start(t)
	f.create(js.StreamConfig{Name: "c", AllowBatchPublish: true, AllowMsgCounter: true})
	f.create(js.StreamConfig{Name: "s", AllowBatchPublish: true})
	equal(t, strings.Contains(f.sendFast("c", "b.10.fail.1.2 | Nats-Incr: 1"), "a counter in a fast batch is not supported"), true)
	equal(t, strings.Contains(f.sendFast("s", "b.10.fail.1.2 | Tribus-Delay: 1s"), "a delay in a fast batch is not supported"), true)
}
