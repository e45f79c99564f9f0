package jetstream_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/internal/door/nats/jetstream"
	"example.com/tribus/internal/router"
	"example.com/tribus/internal/store/disk/simdisk"
)

func expectCode(t *testing.T, err error, code js.ErrorCode, text string) {
	t.Helper()
	if e, ok := errors.AsType[*js.APIError](err); !ok || e.ErrorCode != code || !strings.Contains(e.Description, text) {
		t.Fatalf("got %v, want error %d about %q", err, code, text)
	}
}

func TestAcksKeepTheOrderOfPublishes(t *testing.T) {
	f := start(t)
	f.create(js.StreamConfig{Name: "disk", MaxMsgSize: 5})
	f.create(js.StreamConfig{Name: "memory", Storage: js.MemoryStorage})
	acks := f.subscribe("ack.*")
	const rounds = 3000
	for i := range rounds {
		check(t, f.nc.PublishRequest("disk", fmt.Sprint("ack.", 3*i), nil))
		check(t, f.nc.PublishRequest("memory", fmt.Sprint("ack.", 3*i+1), nil))
		check(t, f.nc.PublishRequest("disk", fmt.Sprint("ack.", 3*i+2), []byte("too large")))
	}
	// A request sees all that its connection sent before it.
	equal(t, f.state("disk").Msgs, rounds)
	for i := range 3 * rounds {
		equal(t, must(acks.NextMsgWithContext(f.ctx)).Subject, fmt.Sprint("ack.", i))
	}
}

func TestWhatWasAcknowledgedSurvivesPowerLoss(t *testing.T) {
	f := start(t)
	f.create(js.StreamConfig{Name: "s", Subjects: []string{"s.*"}, FirstSeq: 10, Description: "kept"})
	f.create(js.StreamConfig{Name: "memory", Storage: js.MemoryStorage})
	must(f.send("s.a", "deleted", "Nats-Msg-Id", "id"))
	check(t, must(f.Stream(f.ctx, "s")).DeleteMsg(f.ctx, 10))
	must(f.send("s.a", "kept"))

	f = f.afterPowerLoss()
	equal(t, must(f.Stream(f.ctx, "s")).CachedInfo().Config.Description, "kept")
	equal(t, string(f.get("s", 11).Data), "kept")
	equal(t, *must(f.send("s.b", "again", "Nats-Msg-Id", "id")), js.PubAck{Stream: "s", Sequence: 10, Duplicate: true})
	if _, err := f.Stream(f.ctx, "memory"); !errors.Is(err, js.ErrStreamNotFound) {
		t.Errorf("the memory stream: %v", err)
	}
}

func TestNoAckStreamLeavesRequestsToTheirService(t *testing.T) {
	f := start(t)
	f.create(js.StreamConfig{Name: "audit", NoAck: true})
	answers := f.subscribe("answers")
	check(t, f.nc.PublishRequest("audit", "answers", nil))
	equal(t, f.state("audit").Msgs, 1)
	check(t, f.nc.Publish("answers", []byte("the service's")))
	equal(t, string(must(answers.NextMsgWithContext(f.ctx)).Data), "the service's")
}

func TestStoredMessageNeverLooksLikeAStatus(t *testing.T) {
	f := start(t)
	f.create(js.StreamConfig{Name: "s"})
	p := f.router.NewPublisher()
	for i, gap := range []string{" ", "\t", ""} {
		p.Publish(&router.Message{Subject: []byte("s"), Header: []byte("NATS/1.0" + gap + "404 No Messages\r\nKept: yes\r\n\r\n")})
		p.Flush()
		f.awaitSeq("s", uint64(i+1))
		equal(t, fmt.Sprint(f.get("s", uint64(i+1)).Header), "map[Kept:[yes]]")
	}
}

func TestDelayedMessageGetsItsSequenceWhenDue(t *testing.T) {
	f := start(t)
	f.create(js.StreamConfig{Name: "s", AllowRollup: true})
	equal(t, must(f.send("s", "next year", "Tribus-Delay", "8760h", "Nats-Msg-Id", "id")).Sequence, 0)
	equal(t, must(f.send("s", "repeat", "Tribus-Delay", "1ms", "Nats-Msg-Id", "id")).Duplicate, true)
	equal(t, must(f.send("s", "overdue", "Tribus-Deliver-At", "2001-01-01T00:00:00Z")).Sequence, 1)
	must(f.send("s", "soon", "Tribus-Delay", "200ms"))

	f = f.afterPowerLoss()
	equal(t, f.awaitSeq("s", 2).Msgs, 2)
	m := f.get("s", 2)
	due := must(time.Parse(time.RFC3339, m.Header.Get("Tribus-Deliver-At")))
	if string(m.Data) != "soon" || m.Time.Before(due) || m.Header.Get("Tribus-Delay") != "" {
		t.Errorf("message = %+v", m)
	}
	for text, headers := range map[string][]string{
		"not a duration":     {"Tribus-Delay", "-5s"},
		"RFC 3339":           {"Tribus-Deliver-At", "tomorrow"},
		"longer than a year": {"Tribus-Deliver-At", "9999-01-01T00:00:00Z"},
		"not both":           {"Tribus-Delay", "1s", "Tribus-Deliver-At", "2001-01-01T00:00:00Z"},
		"cannot be combined": {"Tribus-Delay", "1h", "Nats-Rollup", "sub"},
	} {
		_, err := f.send("s", "", headers...)
		expectCode(t, err, js.JSErrCodeBadRequest, text)
	}
}

func TestExpiryLeavesAMarker(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.create(js.StreamConfig{Name: "s", Subjects: []string{"s.*"}, MaxMsgsPerSubject: 1, SubjectDeleteMarkerTTL: time.Hour})
	must(f.send("s.kept", "", "Nats-TTL", "never"))
	must(f.send("s.purged", "", "Nats-TTL", "1s", "KV-Operation", "PURGE"))
	must(f.send("s.brief", "", "Nats-TTL", "1s"))
	equal(t, f.awaitSeq("s", 4).Msgs, 2)
	marker := f.get("s", 4)
	equal(t, fmt.Sprint(marker.Subject, marker.Header), "s.briefmap[Nats-Marker-Reason:[MaxAge] Nats-Rollup:[sub] Nats-TTL:[1h0m0s]]")
}

func TestRepeatingScheduleOutlivesPowerLoss(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.create(js.StreamConfig{Name: "s", Subjects: []string{"s.*"}, AllowMsgSchedules: true})
	must(f.send("s.plan", "tick", "Nats-Schedule", "* * * * * *", "Nats-Schedule-Time-Zone", "Asia/Tokyo", "Nats-Schedule-Target", "s.out"))
	f = f.afterPowerLoss()
	f.awaitSeq("s", 3)
	first, second := f.get("s", 2), f.get("s", 3)
	equal(t, second.Subject+" "+string(second.Data)+" "+second.Header.Get("Nats-Scheduler"), "s.out tick s.plan")
	if next := must(time.Parse(time.RFC3339, first.Header.Get("Nats-Schedule-Next"))); second.Time.Before(next) {
		t.Errorf("fired at %v, before %v", second.Time, next)
	}
}

func TestUncommittedBatchIsNeverSeen(t *testing.T) {
	f := start(t)
	f.create(js.StreamConfig{Name: "s", AllowAtomicPublish: true})
	part := func(id string, seq int, commit string) *natsgo.Msg {
		header := natsgo.Header{"Nats-Batch-Id": {id}, "Nats-Batch-Sequence": {fmt.Sprint(seq)}, "Nats-Batch-Commit": {commit}}
		return &natsgo.Msg{Subject: "s", Header: header}
	}
	must(f.nc.RequestMsgWithContext(f.ctx, part("lost", 1, "")))
	for seq := 1; seq < 1000; seq++ {
		check(t, f.nc.PublishMsg(part("whole", seq, "")))
	}
	equal(t, string(must(f.nc.RequestMsgWithContext(f.ctx, part("whole", 1000, "1"))).Data), `{"stream":"s","seq":1000,"batch":"whole","count":1000}`)

	f = f.afterPowerLoss()
	_, err := f.PublishMsg(f.ctx, part("lost", 2, "1"))
	expectCode(t, err, 10176, "incomplete")
	equal(t, f.state("s").Msgs, 1000)

	for i := range 50 {
		check(t, f.nc.PublishMsg(part(fmt.Sprint(i), 1, "")))
	}
	_, err = f.PublishMsg(f.ctx, part("one too many", 1, ""))
	expectCode(t, err, 10210, "too many")
}

func TestRivalIncrementsAllCount(t *testing.T) {
	f := start(t)
	f.create(js.StreamConfig{Name: "c", AllowMsgCounter: true, AllowAtomicPublish: true, MaxMsgsPerSubject: 1})
	var clients sync.WaitGroup
	for i := range 4 {
		client, headers := connect(t, f.nc.ConnectedAddr()), []string{"Nats-Incr", "1"}
		if i%2 == 0 {
			headers = append(headers, "Nats-Batch-Id", fmt.Sprint(i), "Nats-Batch-Sequence", "1", "Nats-Batch-Commit", "1")
		}
		clients.Go(func() {
			for range 50 {
				must(client.send("c", "", headers...))
			}
		})
	}
	clients.Wait()
	equal(t, string(f.get("c", 200).Data), `{"val":"200"}`)
}

func TestRepublishReachesSubscribersAndStreams(t *testing.T) {
	f := start(t)
	f.create(js.StreamConfig{Name: "s", Subjects: []string{"s.*"}, RePublish: &js.RePublish{Source: "s.*", Destination: "out.$1", HeadersOnly: true}})
	f.create(js.StreamConfig{Name: "out", Subjects: []string{"out.*"}})
	out := f.subscribe("out.a")
	for _, subject := range []string{"s.a", "s.b", "s.a"} {
		must(f.send(subject, "body", "Mine", "kept"))
	}
	must(out.NextMsgWithContext(f.ctx))
	equal(t, summarize(must(out.NextMsgWithContext(f.ctx))),
		"Mine: kept | Nats-Last-Sequence: 1 | Nats-Msg-Size: 4 | Nats-Sequence: 3 | Nats-Stream: s | Nats-Subject: s.a | Nats-Time-Stamp: TIME")
	f.awaitSeq("out", 3)
}

func TestAdvisoriesCanBeCaptured(t *testing.T) {
	f := start(t)
	f.create(js.StreamConfig{Name: "events", Subjects: []string{"$JS.EVENT.ADVISORY.STREAM.*.s"}})
	f.create(js.StreamConfig{Name: "s"})
	must(f.UpdateStream(f.ctx, js.StreamConfig{Name: "s", MaxMsgs: 1}))
	check(t, f.DeleteStream(f.ctx, "s"))
	f.awaitSeq("events", 3)
	for i, want := range []string{"CREATED create", "UPDATED modify", "DELETED delete"} {
		var event struct{ Action string }
		m := f.get("events", uint64(i+1))
		check(t, json.Unmarshal(m.Data, &event))
		equal(t, strings.Split(m.Subject, ".")[4]+" "+event.Action, want)
	}
}

func TestSettingsThatNeedMoreThanOneNode(t *testing.T) {
	f := startOn(t, simdisk.New(), jetstream.Options{AllowReplicas: true})
	equal(t, f.create(js.StreamConfig{Name: "s", Replicas: 3}).CachedInfo().Config.Replicas, 3)

	must(f.CreateConsumer(f.ctx, "s", js.ConsumerConfig{Durable: "greedy", MaxAckPending: 100}))
	_, err := f.UpdateStream(f.ctx, js.StreamConfig{Name: "s", ConsumerLimits: js.StreamConsumerLimits{MaxAckPending: 10}})
	expectCode(t, err, 10069, "greedy")
}
