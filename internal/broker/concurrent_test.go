package broker

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"example.com/tribus/internal/message"
	"example.com/tribus/internal/store/disk/simdisk"
)

func busyOptions() Options {
	o := tinyOptions(simdisk.New())
	o.SegmentBytes, o.JournalFileBytes, o.CheckpointBytes = 32<<10, 64<<10, 64<<10
	return o
}

// consume takes and acks until visit has had enough, or the group is deleted.
func consume(g *Group, visit func(*Delivery), enough func() bool) {
	ready := make(chan struct{}, 1)
	for !enough() {
		batch := g.topic.broker.NewBatch()
		n, err := g.Take(50, func(d *Delivery) bool { visit(d); batch.Ack(g, d.Seq); return true })
		if errors.Is(err, ErrGroupNotFound) {
			return
		}
		must(err)
		if n > 0 {
			batch.Submit(nil)
		} else {
			g.Notify(func() { signal(ready) })
			<-ready
		}
	}
}

// A wake-up that was missed would hang this test.
func TestPublishersAndConsumersAtOnce(t *testing.T) {
	const publishers, each = 4, 2000
	for _, retention := range []Retention{UntilLimits, UntilOneAcks} {
		b := got(Open(busyOptions()))
		topic := got(b.CreateTopic(TopicConfig{Name: "orders", Queues: 3, Retention: retention}))
		var work sync.WaitGroup
		for p := range publishers {
			subject := fmt.Sprint("from.", p)
			work.Go(func() {
				for i := 0; i < each; {
					batch := b.NewBatch()
					for end := min(i+1+i%17, each); i < end; i++ {
						batch.Append(topic, AnyQueue, &message.Message{Subject: []byte(subject), Body: fmt.Append(nil, i)})
					}
					batch.Submit(nil)
				}
			})
			g := got(topic.CreateGroup(GroupConfig{Name: GroupName{"test", subject}, Filter: Filter{subject}, MaxInFlight: 80, AckWait: never}, Start{}))
			work.Go(func() {
				next := 0
				consume(g, func(d *Delivery) {
					if string(d.Body) != fmt.Sprint(next) || d.Number != uint64(next+1) || d.Remaining >= uint64(each-next) {
						t.Errorf("%s: got %s as delivery %d with %d remaining, want %d", subject, d.Body, d.Number, d.Remaining, next)
					}
					next++
				}, func() bool { return next == each })
			})
		}
		work.Wait()
		b.Sync()
		want := map[Retention]uint64{UntilLimits: publishers * each}[retention]
		if state := topic.State(); state.Messages != want || state.Last != publishers*each {
			t.Errorf("retention %d: %+v", retention, state)
		}
		must(b.Close())
	}
}

func TestRemainingStaysExactWhileMessagesAreReplaced(t *testing.T) {
	b := got(Open(busyOptions()))
	defer b.Close()
	topic := got(b.CreateTopic(TopicConfig{Name: "kv", Queues: 1, MaxPerSubject: 1}))
	var stopped atomic.Bool
	var writer sync.WaitGroup
	writer.Go(func() {
		for i := 0; !stopped.Load(); {
			batch := b.NewBatch()
			for end := i + 20; i < end; i++ {
				batch.Append(topic, 0, &message.Message{Subject: fmt.Append(nil, "k.", i%2, ".", i*i%301)})
			}
			must(batch.Commit())
		}
	})
	var groups []*Group
	for i := range 60 {
		g := got(topic.CreateGroup(GroupConfig{Name: GroupName{"test", fmt.Sprint(i)}, Filter: Filter{"k.1.*"}, Acks: AckNone}, Start{}))
		groups = append(groups, g)
		for _, g := range groups {
			got(g.Take(i, func(*Delivery) bool { return true }))
		}
	}
	stopped.Store(true)
	writer.Wait()
	for _, g := range groups {
		state := got(g.State())
		if want := got(topic.Count(Filter{"k.1.*"}, state.Next)); state.Remaining != want {
			t.Errorf("group %s counts %d remaining, but there are %d", g.name.Name, state.Remaining, want)
		}
	}
}

func TestHandlesAndQueues(t *testing.T) {
	d := simdisk.New()
	b := open(t, d)
	byHandle := map[Handle]string{}
	for i := range 2 * dataShards {
		topic := got(b.EnsureTopic(fmt.Sprint("t", i), 0))
		for j, seq := range []Seq{1, 2, slotMask, slotMask + 1, 1 << 40} {
			r := b.commit(func(batch *Batch) { batch.AppendWith(topic, 3, &message.Message{}, &AppendOptions{Seq: seq}) })
			if r.Err != nil || r.Handle <= 0 || r.Handle != topic.Handle(seq) || r.Queue != 3 || r.Offset != Offset(j) {
				t.Fatalf("message %d: %+v", seq, r)
			}
			byHandle[r.Handle] = fmt.Sprint(topic.Name(), " ", seq)
		}
		if r := b.commit(func(batch *Batch) { batch.Append(topic, DefaultQueues, &message.Message{}) }); !errors.Is(r.Err, ErrNoSuchQueue) {
			t.Errorf("a queue past the last: %+v", r)
		}
	}
	if len(byHandle) != 2*dataShards*5 {
		t.Errorf("%d messages share %d handles", 2*dataShards*5, len(byHandle))
	}
	b = open(t, d.PowerLoss(0))
	for h, want := range byHandle {
		if place, found := b.Resolve(h); !found || fmt.Sprint(place.Topic.Name(), " ", place.Seq) != want {
			t.Errorf("after a restart, handle %d is no longer %s", h, want)
		}
	}
}
