package broker

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/message"
	"example.com/tribus/internal/store/disk/simdisk"
)

func holdUntilDecided(t *Topic, body string, wait time.Duration) Result {
	o := &AppendOptions{Hold: UntilDecided, HoldUntil: after(now(), wait)}
	return t.broker.commit(func(b *Batch) { b.AppendWith(t, 0, &message.Message{Body: []byte(body)}, o) })
}

func TestHandlesNameTheSameMessagesAfterARestart(t *testing.T) {
	d := simdisk.New()
	b := open(t, d)
	topic := got(b.EnsureTopic("orders", 1))
	publishOn(topic, "first")
	stored, half := topic.Handle(1), holdUntilDecided(topic, "half", time.Hour)
	must(b.Close())

	b = open(t, d.PowerLoss(0))
	topic = b.Topic("orders")
	for handle, want := range map[Handle]Place{stored: {topic, 1, false}, half.Handle: {topic, half.Held, true}} {
		if place, _ := b.Resolve(handle); place != want {
			t.Errorf("handle %d stands for %+v, and not %+v", handle, place, want)
		}
	}
	released := b.commit(func(batch *Batch) { batch.Decide(topic, half.Held, UntilDecided, Verdict{}) })
	if place, _ := b.Resolve(released.Handle); place != (Place{topic, 2, false}) {
		t.Errorf("the released message is at %+v", place)
	}
	if err := topic.GetHeld(half.Held, func(*Held) {}); !errors.Is(err, ErrNoMessage) {
		t.Errorf("the released message is still held: %v", err)
	}
}

func TestHandleFromAMemoryTopicNamesNothingAfterARestart(t *testing.T) {
	d := simdisk.New()
	b := open(t, d)
	topic := got(b.CreateTopic(TopicConfig{Name: "ticks", Queues: 1, Volatile: true}))
	publishOn(topic, "old")
	handle := topic.Handle(1)
	must(b.Close())

	b = open(t, d)
	publishOn(got(b.CreateTopic(TopicConfig{Name: "tocks", Queues: 1, Volatile: true})), "new")
	if place, found := b.Resolve(handle); found {
		t.Errorf("it stands for message %d of %s", place.Seq, place.Topic.Name())
	}
}

func TestQuestionsAreCountedAcrossRestartsAndEndWithTheVerdict(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var counts []int
		listener := Listener{Undecided: func(_ *Topic, _ *Held, asks int, _ *Batch) (time.Duration, bool) {
			counts = append(counts, asks)
			return 10 * time.Second, len(counts) != 2
		}}
		d := simdisk.New()
		b := open(t, d)
		b.Listen(listener)
		half := holdUntilDecided(got(b.EnsureTopic("orders", 1)), "half", 5*time.Second)
		time.Sleep(30 * time.Second)
		d = d.PowerLoss(0)
		must(b.Close())

		b = open(t, d)
		b.Listen(listener)
		time.Sleep(10 * time.Second)
		must(b.commit(func(batch *Batch) { batch.Decide(b.Topic("orders"), half.Held, UntilDecided, Verdict{Drop: true}) }).Err)
		time.Sleep(time.Hour)
		synctest.Wait()
		if want := []int{0, 1, 1, 2}; !slices.Equal(counts, want) {
			t.Errorf("the listener was told of %v earlier questions, and not %v", counts, want)
		}
	})
}
