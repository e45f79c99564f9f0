package jetstream_test

import (
	"fmt"
	"strings"
	"testing"

	js "github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/internal/door/nats/jetstream"
	"example.com/tribus/internal/store/disk/simdisk"
)

func (f *fixture) fill(subject string, from, to int) {
	for i := from; i <= to; i++ {
		check(f.t, f.nc.Publish(subject, fmt.Append(nil, i)))
	}
}

// expectCounting checks that a stream holds the bodies 1 to n, and nothing else.
func (f *fixture) expectCounting(stream string, n int) {
	f.t.Helper()
	equal(f.t, f.awaitSeq(stream, uint64(n)).Msgs, uint64(n))
	for i := 1; i <= n; i++ {
		equal(f.t, string(f.get(stream, uint64(i)).Data), fmt.Sprint(i))
	}
}

func TestCopiesAreMadeExactlyOnceThroughPowerLoss(t *testing.T) {
	for _, retention := range []js.RetentionPolicy{js.LimitsPolicy, js.InterestPolicy, js.WorkQueuePolicy} {
		for _, copier := range []js.StreamConfig{
			{Name: "copy", Mirror: &js.StreamSource{Name: "origin"}},
			{Name: "copy", Sources: []*js.StreamSource{{Name: "origin"}}},
		} {
			f := start(t)
			f.create(js.StreamConfig{Name: "origin", Retention: retention})
			f.create(copier)
			for round := range 3 {
				f.fill("origin", 50*round+1, 50*round+50)
				f.awaitSeq("origin", uint64(50*round+50))
				f = f.afterPowerLoss()
			}
			f.expectCounting("copy", 150)
			if retention != js.LimitsPolicy {
				equal(t, f.await("origin", func(s js.StreamState) bool { return s.Msgs == 0 }).Consumers, 0)
			}
		}
	}
}

func TestFullTargetHoldsItsSourceUp(t *testing.T) {
	f := start(t)
	f.create(js.StreamConfig{Name: "origin", Retention: js.InterestPolicy})
	config := js.StreamConfig{Name: "copy", Sources: []*js.StreamSource{{Name: "origin"}}, Discard: js.DiscardNew, MaxMsgs: 3}
	f.create(config)
	f.fill("origin", 1, 10)
	f.awaitSeq("copy", 3)
	f.await("origin", func(s js.StreamState) bool { return s.Msgs == 7 })
	equal(t, must(f.Stream(f.ctx, "copy")).CachedInfo().Sources[0].Lag, 7)

	config.MaxMsgs = 10
	must(f.UpdateStream(f.ctx, config))
	f.expectCounting("copy", 10)

	// Once the target is gone, nothing is kept for it.
	f.fill("origin", 11, 12)
	check(t, f.DeleteStream(f.ctx, "copy"))
	equal(t, f.state("origin").Msgs, 0)
}

func TestSourcesFilterRenameAndDeduplicate(t *testing.T) {
	f := start(t)
	f.create(js.StreamConfig{Name: "origin", Subjects: []string{"o.*"}})
	must(f.send("o.a", "too early"))
	must(f.send("o.a", "1", "Nats-Expected-Stream", "origin"))
	start := f.get("origin", 2).Time
	f.create(js.StreamConfig{Name: "copy", Subjects: []string{"own"}, Duplicates: patience, Sources: []*js.StreamSource{
		{Name: "origin", OptStartTime: &start, SubjectTransforms: []js.SubjectTransformConfig{{Source: "o.a", Destination: "renamed"}}},
	}})
	f.awaitSeq("copy", 1)
	must(f.send("own", "2", "Nats-Msg-Id", "id"))
	must(f.send("o.a", "duplicate", "Nats-Msg-Id", "id"))
	must(f.send("o.b", "filtered"))
	must(f.send("o.a", "3"))
	f.expectCounting("copy", 3)
	m := f.get("copy", 1)
	equal(t, fmt.Sprint(m.Subject, " ", m.Header), "renamed map[Nats-Stream-Source:[origin 2 o.a renamed o.a]]")
}

func TestSourceStartsAfreshInANewOrigin(t *testing.T) {
	f := start(t)
	f.create(js.StreamConfig{Name: "copy", Sources: []*js.StreamSource{{Name: "origin"}}})
	for round := range 2 {
		f.create(js.StreamConfig{Name: "origin"})
		f.fill("origin", 2*round+1, 2*round+2)
		f.expectCounting("copy", 2*round+2)
		check(t, f.DeleteStream(f.ctx, "origin"))
	}
}

func TestStreamsMaySourceEachOthersOwnSubjects(t *testing.T) {
	f := start(t)
	for _, pair := range []string{"east west", "west east"} {
		own, other, _ := strings.Cut(pair, " ")
		f.create(js.StreamConfig{Name: own, Subjects: []string{own}, Sources: []*js.StreamSource{{Name: other, FilterSubject: other}}})
	}
	for i, side := range []string{"east", "west", "east"} {
		f.fill(side, i+1, i+1)
		f.expectCounting("east", i+1)
		f.expectCounting("west", i+1)
	}
}

func TestExternalOriginIsCopiedOnlyFromTheOwnDomain(t *testing.T) {
	f := startOn(t, simdisk.New(), jetstream.Options{Domain: "here"})
	f.create(js.StreamConfig{Name: "origin"})
	f.fill("origin", 1, 3)
	f.awaitSeq("origin", 3)
	copied := f.create(js.StreamConfig{Name: "copy", Sources: []*js.StreamSource{{Name: "origin", Domain: "there"}, {Name: "origin", Domain: "here"}}})
	f.expectCounting("copy", 3)
	equal(t, f.get("copy", 2).Header.Get("Nats-Stream-Source"), "origin/$JS.here.API 2 > > origin")
	there := must(copied.Info(f.ctx)).Sources[0]
	equal(t, there.External.APIPrefix, "$JS.there.API")
	equal(t, there.Lag, 0)
	equal(t, strings.Contains(there.Error.Description, "unreachable"), true)

	f.create(js.StreamConfig{Name: "namesake", Mirror: &js.StreamSource{Name: "namesake", Domain: "there"}})
	_, err := f.CreateStream(f.ctx, js.StreamConfig{Name: "self", Mirror: &js.StreamSource{Name: "self", Domain: "here"}})
	expectCode(t, err, 10052, "detected cycle")
}

func TestNewInterestOriginKeepsItsFirstMessage(t *testing.T) {
	f := start(t)
	f.create(js.StreamConfig{Name: "copy", Sources: []*js.StreamSource{{Name: "origin"}}})
	for round := 1; round <= 30; round++ {
		f.create(js.StreamConfig{Name: "origin", Retention: js.InterestPolicy})
		equal(t, len(f.broker.Topic("origin").Groups("jetstream-source")), 1)
		f.fill("origin", round, round)
		f.awaitSeq("copy", uint64(round))
		check(t, f.DeleteStream(f.ctx, "origin"))
	}
}

func TestSourcesThatWouldPassAMessageRoundForEver(t *testing.T) {
	f := start(t)
	source := func(name, origin, filter string) js.StreamConfig {
		return js.StreamConfig{Name: name, Subjects: []string{name}, Sources: []*js.StreamSource{{Name: origin, FilterSubject: filter}}}
	}
	f.create(source("west", "east", "east"))
	for _, filter := range []string{"east", "*", ""} {
		_, err := f.CreateStream(f.ctx, source("east", "west", filter))
		expectCode(t, err, 10052, "cycle")
	}
	f.create(source("north", "west", "north"))
	f.create(source("east", "north", ""))
}

func TestSourceThroughANamedConsumer(t *testing.T) {
	f := start(t)
	f.create(js.StreamConfig{Name: "origin", Subjects: []string{"wanted", "other"}, Retention: js.WorkQueuePolicy})
	must(f.CreateConsumer(f.ctx, "origin", js.ConsumerConfig{
		Durable: "feed", DeliverSubject: "d", FilterSubject: "wanted", AckPolicy: js.AckFlowControlPolicy, MaxAckPending: 7,
	}))
	source := &js.StreamSource{Name: "origin", Consumer: &js.StreamConsumerSource{Name: "feed", DeliverSubject: "d"}}
	f.create(js.StreamConfig{Name: "copy", Sources: []*js.StreamSource{source}})
	for round := range 3 {
		f.fill("other", 1, 1)
		f.fill("wanted", 50*round+1, 50*round+50)
		f.awaitSeq("origin", uint64(51*round+51))
		f = f.afterPowerLoss()
	}
	f.expectCounting("copy", 150)
	equal(t, f.await("origin", func(s js.StreamState) bool { return s.Msgs == 3 }).Consumers, 1)

	source.FilterSubject = "wanted"
	_, err := f.CreateStream(f.ctx, js.StreamConfig{Name: "filtered", Mirror: source})
	expectCode(t, err, 10213, "consumer config is invalid")
}
