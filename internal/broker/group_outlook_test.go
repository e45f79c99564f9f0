package broker_test

import (
	"testing"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/message"
)

func TestOutlookFollowsTakesNaksAndPurges(t *testing.T) {
	b := brokertest.New(t)
	topic, err := b.CreateTopic(broker.TopicConfig{Name: "t", Queues: 1})
	if err != nil {
		t.Fatal(err)
	}
	g, err := topic.CreateGroup(broker.GroupConfig{Name: broker.GroupName{Name: "g"}, Filter: broker.Filter{"a"}, AckWait: time.Hour}, broker.Start{})
	if err != nil {
		t.Fatal(err)
	}
	expect := func(want broker.Outlook) {
		t.Helper()
		if got, err := g.Outlook(); err != nil || got != want {
			t.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
	}
	commit := func(add func(*broker.Batch)) {
		t.Helper()
		batch := b.NewBatch()
		if add(batch); batch.Commit() != nil {
			t.Fatal(batch.Results())
		}
	}

	for _, name := range []string{"b", "a", "a", "a", "b"} {
		commit(func(batch *broker.Batch) { batch.Append(topic, 0, &message.Message{Subject: []byte(name)}) })
	}
	expect(broker.Outlook{Remaining: 3, Ready: true})

	if _, err := g.Take(2, func(*broker.Delivery) bool { return true }); err != nil {
		t.Fatal(err)
	}
	expect(broker.Outlook{Deliveries: 2, Passed: 3, Remaining: 1, InFlight: 2, Ready: true})
	if until, err := g.LeasedUntil(); err != nil || time.Until(time.Unix(0, until)) < time.Hour/2 {
		t.Fatalf("leased until %d, %v", until, err)
	}

	nak := b.NewBatch()
	nak.Nak(g, 2, 0)
	nak.Submit(nil)
	expect(broker.Outlook{Deliveries: 2, Passed: 3, Remaining: 1, Due: 1, InFlight: 2, Ready: true})

	commit(func(batch *broker.Batch) { batch.Purge(topic, broker.Purge{Filter: broker.Filter{"a"}}) })
	expect(broker.Outlook{Deliveries: 2, Passed: 5})
}
