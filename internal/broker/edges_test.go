package broker

import (
	"errors"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"example.com/tribus/internal/message"
	"example.com/tribus/internal/store/disk/simdisk"
)

func publishOn(t *Topic, subjects ...string) {
	batch := t.broker.NewBatch()
	for _, subject := range subjects {
		batch.Append(t, AnyQueue, &message.Message{Subject: []byte(subject)})
	}
	must(batch.Commit())
}

func takeAll(g *Group) (seqs []Seq) {
	got(g.Take(math.MaxInt, func(d *Delivery) bool { seqs = append(seqs, d.Seq); return true }))
	return seqs
}

func TestLeasesOutliveAChangeOfFilter(t *testing.T) {
	for _, restart := range []bool{false, true} {
		d := simdisk.New()
		b := open(t, d)
		topic := got(b.CreateTopic(TopicConfig{Name: "events", Queues: 1, Retention: UntilAllAck}))
		g := got(topic.CreateGroup(GroupConfig{Name: billing, Filter: Filter{"a"}, AckWait: never}, Start{}))
		other := got(topic.CreateGroup(GroupConfig{Name: audit, AckWait: never}, Start{}))
		publishOn(topic, "a", "a")
		takeAll(g)
		takeAll(other)
		must(g.Update(GroupConfig{Name: billing, Filter: Filter{"b"}, AckWait: never}))
		if restart {
			must(b.Close())
			b = open(t, d.PowerLoss(0))
			topic = b.Topic("events")
			g, other = topic.Group(billing), topic.Group(audit)
		}

		must(b.commit(func(batch *Batch) { batch.Ack(other, 1); batch.Ack(other, 2) }).Err)
		if n := messagesIn(topic); n != 2 {
			t.Errorf("restart %v: %d of 2 messages in flight are left after another group's acks", restart, n)
		}
		b.commit(func(batch *Batch) { batch.Remove(topic, 1, false) })
		if n := got(g.State()).InFlight; n != 1 {
			t.Errorf("restart %v: %d are in flight after one of 2 was removed", restart, n)
		}
		must(g.Delete())
		if n := messagesIn(topic); n != 0 {
			t.Errorf("restart %v: %d are kept for a group that is gone", restart, n)
		}
	}
}

func TestInterestFollowsWhereAGroupStarts(t *testing.T) {
	topic := got(open(t, simdisk.New()).CreateTopic(TopicConfig{Name: "events", Queues: 1, Retention: UntilAllAck}))
	first := got(topic.CreateGroup(GroupConfig{Name: billing}, Start{Seq: 3}))
	publishOn(topic, "a", "a", "a")
	if n := messagesIn(topic); n != 1 {
		t.Errorf("%d messages are kept for a group that starts at the last", n)
	}

	second := got(topic.CreateGroup(GroupConfig{Name: audit, Filter: Filter{"b"}}, Start{Seq: 4, Earlier: roaring64.BitmapOf(3)}))
	got(topic.CreateGroup(GroupConfig{Name: GroupName{"test", "idle"}, Filter: Filter{"c"}}, Start{}))
	must(errors.Join(first.Delete(), second.Delete()))
	if n := messagesIn(topic); n != 0 {
		t.Errorf("%d messages are kept for groups that are gone", n)
	}
}

func TestEarlierSequencesPastTheStartSkipNothing(t *testing.T) {
	topic := got(open(t, simdisk.New()).EnsureTopic("orders", 1))
	publishOn(topic, "a", "a", "a", "a", "a")
	g := got(topic.CreateGroup(GroupConfig{Name: billing}, Start{Seq: 3, Earlier: roaring64.BitmapOf(1, 5)}))
	if seqs := takeAll(g); !slices.Equal(seqs, []Seq{1, 3, 4, 5}) {
		t.Errorf("delivered %v", seqs)
	}
}

func TestLastPerSubjectTakesOddSubjectsLiterally(t *testing.T) {
	b := open(t, simdisk.New())
	topic := got(b.EnsureTopic("orders", 1))
	publishOn(topic, "a.*", "a..b", "a.b", "a.*", "a..b")
	b.commit(func(batch *Batch) { batch.Remove(topic, 4, false); batch.Remove(topic, 5, false) })
	if seqs := got(topic.LastPerSubject(nil)).Earlier.ToArray(); !slices.Equal(seqs, []uint64{1, 2, 3}) {
		t.Errorf("the last of each subject: %v", seqs)
	}
}

func TestGroupInMemoryKeepsATopicFromRemovingWhatIsConsumed(t *testing.T) {
	b := open(t, simdisk.New())
	topic := got(b.CreateTopic(TopicConfig{Name: "events", Queues: 1}))
	g := got(topic.CreateGroup(GroupConfig{Name: billing, Volatile: true}, Start{}))
	publishOn(topic, "a")
	toInterest := func(c *TopicConfig) error { c.Retention = UntilAllAck; return nil }
	if err := b.UpdateTopic(topic, toInterest); !errors.Is(err, ErrInvalid) || len(takeAll(g)) != 1 {
		t.Errorf("the group lost its message: %v", err)
	}
	must(g.Delete())
	must(b.UpdateTopic(topic, toInterest))
}

func TestPositionsThatCannotBeKeptAreRefused(t *testing.T) {
	b := open(t, simdisk.New())
	topic := got(b.EnsureTopic("orders", 1))
	batch := b.NewBatch()
	batch.AppendWith(topic, 0, &message.Message{}, &AppendOptions{Seq: never})
	batch.Skip(topic, math.MaxUint64)
	batch.AppendWith(topic, 0, &message.Message{}, &AppendOptions{Source: Source{Name: "\xff", Seq: 1}})
	batch.SetSourcePosition(topic, "\xff", 1)
	batch.ReleaseStaged(topic, []Staged{{Options: AppendOptions{Source: Source{Name: "\xff", Seq: 1}}}})
	_ = batch.Commit()
	for i, r := range batch.Results() {
		if !errors.Is(r.Err, ErrInvalid) {
			t.Errorf("command %d: %+v", i, r)
		}
	}
	if _, err := b.CreateTopic(TopicConfig{Name: "late", Queues: 1, FirstSeq: math.MaxUint64}); !errors.Is(err, ErrInvalid) {
		t.Errorf("a topic that starts at the last sequence there is: %v", err)
	}
}

func TestSealedTopicGetsNoExpiryMarker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := open(t, simdisk.New())
		topic := got(b.CreateTopic(TopicConfig{Name: "kv", Queues: 1, ExpiryMarker: &ExpiryMarker{Name: "Gone"}}))
		b.commit(func(batch *Batch) { batch.AppendWith(topic, 0, &message.Message{}, &AppendOptions{TTL: time.Second}) })
		must(b.UpdateTopic(topic, func(c *TopicConfig) error { c.Sealed = true; return nil }))
		time.Sleep(2 * time.Second)
		if state := topic.State(); state.Last != 1 || state.Messages != 0 {
			t.Errorf("%+v", state)
		}
	})
}

func TestFailedTakeUsesNoAttempt(t *testing.T) {
	d := simdisk.New()
	b := open(t, d)
	topic := got(b.CreateTopic(TopicConfig{Name: "orders", Queues: 1}))
	g := got(topic.CreateGroup(GroupConfig{Name: billing, Filter: Filter{"*"}, MaxAttempts: 2, MaxInFlight: 1, AckWait: never}, Start{}))
	publishOn(topic, "a", "a")
	takeAll(g)
	b.commit(func(batch *Batch) { batch.NakAll(g) })
	must(b.Close())
	const file = "/data/topics/2/0.seg"
	d.FlipBit(file, got(d.Stat(file)).Size()-1)

	g = open(t, d).Topic("orders").Group(billing)
	if n, err := g.Take(1, func(*Delivery) bool { return true }); n != 0 || err == nil {
		t.Fatalf("counting past damage: %d messages, %v", n, err)
	}
	d.FlipBit(file, got(d.Stat(file)).Size()-1)
	if seqs := takeAll(g); !slices.Equal(seqs, []Seq{1}) {
		t.Errorf("once the damage is mended, the group delivers %v", seqs)
	}
}

func TestIdleJournalIsSealedWhileMemoryTopicsAreBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := simdisk.New()
		b := open(t, d)
		durable := got(b.EnsureTopic("orders", 0))
		volatile := got(b.CreateTopic(TopicConfig{Name: "ticks", Queues: 1, Volatile: true}))
		time.Sleep(2 * sealDelay)

		var syncs atomic.Int32
		d.Observe(func(op simdisk.Op) {
			if op.Kind == simdisk.Sync && strings.HasSuffix(op.Path, ".journal") && syncs.Add(1) == 1 {
				batch := b.NewBatch()
				batch.Append(volatile, 0, &message.Message{})
				batch.Submit(nil)
			}
		})
		publishOn(durable, "a")
		time.Sleep(2 * sealDelay)
		if n := syncs.Load(); n != 2 {
			t.Errorf("%d syncs, and not one for the message and one for the seal", n)
		}
	})
}
