package broker

import (
	"errors"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/message"
	"example.com/tribus/internal/store/disk"
	"example.com/tribus/internal/store/disk/simdisk"
)

func open(t *testing.T, d *simdisk.Disk) *Broker {
	b := got(Open(tinyOptions(d)))
	t.Cleanup(func() { _ = b.Close() })
	return b
}

func publish(t *Topic) Result {
	return t.broker.commit(func(b *Batch) {
		b.Append(t, AnyQueue, &message.Message{Subject: []byte("s"), Body: make([]byte, 500)})
	})
}

func messagesIn(t *Topic) (n int) {
	must(t.Read(0, func(*Record) bool { n++; return true }))
	return n
}

func TestFullDiskRefusesPublishesAndResumesUnaided(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := simdisk.New()
		d.SetCapacity(1 << 20)
		b := open(t, d)
		queue := got(b.CreateTopic(TopicConfig{Name: "work", Queues: 1, Retention: UntilOneAcks}))
		g := got(queue.CreateGroup(GroupConfig{Name: billing}, Start{}))

		stored := 0
		for ; publish(queue).Err == nil; stored++ {
			time.Sleep(spaceStaleAfter)
		}
		if err := publish(queue).Err; !errors.Is(err, ErrDiskFull) || stored < 1000 {
			t.Fatalf("after %d messages: %v", stored, err)
		}

		batch := b.NewBatch()
		got(g.Take(stored, func(d *Delivery) bool { batch.Ack(g, d.Seq); return true }))
		if err := batch.Commit(); err != nil || batch.Len() != stored {
			t.Fatalf("%d of %d acks on a full disk: %v", batch.Len(), stored, err)
		}
		time.Sleep(2 * soonCheckpointDelay)
		if r := publish(queue); r.Err != nil || r.Seq != Seq(stored+1) {
			t.Errorf("after the queue was drained: %+v", r)
		}
	})
}

func TestLowSpaceRefusesHeldBackTopicsFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := simdisk.New()
		b := open(t, d)
		orders, other := got(b.EnsureTopic("orders", 0)), got(b.EnsureTopic("other", 0))
		g := got(orders.CreateGroup(GroupConfig{Name: billing}, Start{}))
		must(publish(orders).Err)
		time.Sleep(2 * DefaultMaxAge)

		const ample = 1 << 30
		d.SetCapacity(ample)
		d.SetCapacity(ample - got(d.FreeBytes("/data")) + 3*b.space.reserveBytes)
		if err := publish(orders).Err; !errors.Is(err, ErrDiskFull) || !strings.Contains(err.Error(), `"billing"`) {
			t.Errorf("a topic that is held back: %v", err)
		}
		if err := publish(other).Err; err != nil {
			t.Errorf("another topic: %v", err)
		}
		must(g.Delete())
		time.Sleep(2 * heldBackRecheck)
		if err := publish(orders).Err; err != nil || messagesIn(orders) != 1 {
			t.Errorf("once the group is gone: %v, with %d messages", err, messagesIn(orders))
		}
	})
}

func TestFailedSyncStopsTheBroker(t *testing.T) {
	for _, files := range []string{".journal", ".seg"} {
		synctest.Test(t, func(t *testing.T) {
			d := simdisk.New()
			b := open(t, d)
			topic := got(b.EnsureTopic("orders", 0))
			var failed atomic.Bool
			d.FailWhen(func(op simdisk.Op) error {
				if op.Kind == simdisk.Sync && strings.HasSuffix(op.Path, files) && !failed.Swap(true) {
					return syscall.EIO
				}
				return nil
			})
			acknowledged := 0
			for ; publish(topic).Err == nil; acknowledged++ {
				if acknowledged > 1000 {
					t.Fatalf("the broker goes on after a failed sync of a %s file", files)
				}
			}
			if err := publish(topic).Err; !errors.Is(err, ErrClosed) || !errors.Is(b.Err(), syscall.EIO) {
				t.Errorf("%s: a later publish gets %v, and the broker says %v", files, err, b.Err())
			}
			_ = b.Close()
			if n := messagesIn(open(t, d.PowerLoss(0)).Topic("orders")); n < acknowledged {
				t.Errorf("%s: %d of %d acknowledged messages are left", files, n, acknowledged)
			}
		})
	}
}

func TestFailedWritesPauseAndLoseNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := simdisk.New()
		b := open(t, d)
		topic := got(b.EnsureTopic("orders", 0))
		healed := time.Now().Add(time.Minute)
		d.FailWhen(func(op simdisk.Op) error {
			if op.Kind == simdisk.Write && !strings.Contains(op.Path, "journal") && time.Now().Before(healed) {
				return syscall.ENOSPC
			}
			return nil
		})
		for range 200 {
			must(publish(topic).Err)
		}
		if time.Now().Before(healed) {
			t.Error("publishers were never slowed, though no checkpoint could be taken")
		}
		if n := messagesIn(open(t, d.PowerLoss(0)).Topic("orders")); n != 200 {
			t.Errorf("%d of 200 messages are left", n)
		}
	})
}

func TestLostIndexOrJournalKeepsTheSegments(t *testing.T) {
	for _, lost := range [][]string{{"index"}, {"journal"}, {"index", "journal"}} {
		d := simdisk.New()
		b := open(t, d)
		topic := got(b.EnsureTopic("orders", 0))
		for range 100 {
			must(publish(topic).Err)
		}
		must(b.Close())
		segments := func() (n int) {
			for _, folder := range got(d.List("/data/topics")) {
				n += len(got(d.List("/data/topics/" + folder)))
			}
			return n
		}
		before := segments()
		for _, folder := range lost {
			must(d.RemoveAll("/data/" + folder))
		}
		if _, err := Open(tinyOptions(d)); !errors.Is(err, disk.ErrCorrupt) || segments() != before {
			t.Errorf("without %v: %v, and %d of %d files are left", lost, err, segments(), before)
		}
	}
}

func TestDamagedMessageIsReportedAndKept(t *testing.T) {
	d := simdisk.New()
	b := open(t, d)
	topic := got(b.CreateTopic(TopicConfig{Name: "orders", Queues: 1}))
	for range 20 {
		must(publish(topic).Err)
	}
	must(b.Close())
	d.FlipBit("/data/topics/2/0.seg", 100)

	topic = open(t, d).Topic("orders")
	g := got(topic.CreateGroup(GroupConfig{Name: billing}, Start{}))
	var corrupt *disk.CorruptError
	if n, err := g.Take(5, func(*Delivery) bool { return true }); n != 0 || !errors.As(err, &corrupt) || !strings.HasSuffix(corrupt.File, "0.seg") {
		t.Errorf("a group passed damage: %d messages, %v", n, err)
	}
	if r := publish(topic); r.Err != nil || r.Seq != 21 || topic.Get(20, func(*Record) {}) != nil {
		t.Errorf("the rest of the topic is not served: %+v", r)
	}
}

func TestInterruptedCreationFreesTheName(t *testing.T) {
	d := simdisk.New()
	b := open(t, d)
	config := TopicConfig{Name: "orders", Queues: 1, Subjects: []string{"orders.>"}}
	must(b.commitClaim(opClaim, 0, b.claimFor(&config)).Err)

	b = open(t, d.PowerLoss(0))
	topic := got(b.CreateTopic(config))
	if _, err := b.CreateTopic(TopicConfig{Name: "eu", Queues: 1, Subjects: []string{"*.eu"}}); !errors.Is(err, ErrSubjectOverlap) {
		t.Errorf("overlapping subjects: %v", err)
	}
	if got(b.TopicFor("orders.eu")) != topic {
		t.Error("the topic does not capture its subject")
	}
}

func TestDamageIsNotPassedOffAsSuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := simdisk.New()
		b := open(t, d)
		topic := got(b.CreateTopic(TopicConfig{Name: "orders", Queues: 1}))
		g := got(topic.CreateGroup(GroupConfig{Name: billing, MaxAttempts: 1, DeadLetterTopic: "failed"}, Start{}))
		publishOn(topic, "a")
		takeAll(g)
		must(b.Close())
		d.FlipBit("/data/topics/2/0.seg", 20)

		b = open(t, d)
		topic = b.Topic("orders")
		g = topic.Group(billing)
		batch := b.NewBatch()
		batch.Remove(topic, 1, false)
		batch.Purge(topic, Purge{Filter: Filter{"a"}})
		batch.Terminate(g, 1, "")
		_ = batch.Commit()
		for i, r := range batch.Results() {
			if !errors.Is(r.Err, disk.ErrCorrupt) {
				t.Errorf("command %d: %+v", i, r)
			}
		}
		time.Sleep(2 * DefaultAckWait)
		d.FlipBit("/data/topics/2/0.seg", 20)
		time.Sleep(2 * DefaultAckWait)
		if failed := b.Topic("failed"); failed == nil || messagesIn(failed) != 1 {
			t.Error("the group let go of the message without a dead letter")
		}
	})
}

func TestReplayGoesOnOnlyPastDamageThatApplyHadMet(t *testing.T) {
	for _, damagedFirst := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			d := simdisk.New()
			b := open(t, d)
			must(publish(got(b.CreateTopic(TopicConfig{Name: "orders", Queues: 1}))).Err)
			must(b.Close())
			if damagedFirst {
				d.FlipBit("/data/topics/2/0.seg", 100)
			}
			b = open(t, d)
			for range 2 {
				b.commit(func(batch *Batch) { batch.Remove(b.Topic("orders"), 1, false) })
				synctest.Wait()
			}
			must(publish(b.Topic("orders")).Err)

			d = d.PowerLoss(0)
			if damagedFirst {
				if state := open(t, d).Topic("orders").State(); state.Last != 2 || state.Messages != 2 {
					t.Errorf("recovered %+v", state)
				}
				return
			}
			d.FlipBit("/data/topics/2/0.seg", 100)
			if _, err := Open(tinyOptions(d)); !errors.Is(err, disk.ErrCorrupt) || !strings.Contains(err.Error(), "0.seg") {
				t.Errorf("replaying a removal that had succeeded: %v", err)
			}
		})
	}
}

func TestSegmentThatCannotBeAddedToStopsTheBroker(t *testing.T) {
	d := simdisk.New()
	b := open(t, d)
	must(publish(got(b.EnsureTopic("orders", 1))).Err)
	must(b.Close())
	d.FlipBit("/data/topics/2/0.seg", 0)

	b = got(Open(tinyOptions(d)))
	must(publish(b.Topic("orders")).Err)
	b.checkpoints.request()
	<-b.Failed()
	if err := b.Close(); !isCorruption(err) || !strings.Contains(err.Error(), "0.seg") {
		t.Errorf("got %v, want the damaged file", err)
	}
}
