package broker

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/message"
	"example.com/tribus/internal/store/disk/simdisk"
)

func TestFindKeyAgreesWithAScan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random, d := rand.New(rand.NewPCG(1, 2)), simdisk.New()
		b := got(Open(tinyOptions(d)))
		topic := got(b.EnsureTopic("orders", 2))
		began := now()
		for i := range 600 {
			header := message.AppendPair(nil, message.UniqueKey, fmt.Sprint("u", i))
			header = message.AppendPair(header, message.Keys, fmt.Sprintf("k%d  k%d", random.IntN(30), random.IntN(300)))
			b.commit(func(batch *Batch) {
				batch.Append(topic, AnyQueue, &message.Message{Dialect: message.Pairs, Header: header})
			})
			if random.IntN(10) == 0 {
				b.commit(func(batch *Batch) { batch.Remove(topic, Seq(1+random.IntN(i+1)), false) })
			}
			time.Sleep(time.Duration(random.IntN(3)) * time.Millisecond)
		}
		must(b.Close())
		b = got(Open(tinyOptions(d)))
		defer b.Close()
		topic = b.Topic("orders")

		matches := 0
		for range 400 {
			key := fmt.Sprint([]string{"k", "u"}[random.IntN(2)], random.IntN([]int{30, 700}[random.IntN(2)]))
			from := began + random.Int64N(int64(400*time.Millisecond))
			through, limit := from+random.Int64N(int64(time.Second)), 1+random.IntN(20)
			var want []Seq
			must(topic.Read(0, func(r *Record) bool {
				has := slices.ContainsFunc(slices.Collect(r.Keys()), func(own []byte) bool { return string(own) == key })
				if has && from <= r.Time && r.Time <= through {
					want = append(want, r.Seq)
				}
				return true
			}))
			slices.Reverse(want)
			want = want[:min(limit, len(want))]
			if found := got(topic.FindKey([]byte(key), from, through, limit)); !slices.Equal(found, want) {
				t.Fatalf("key %s: found %v, and not %v", key, found, want)
			}
			matches += len(want)
		}
		if matches == 0 {
			t.Error("no question had an answer")
		}
	})
}

func TestGroupStartedAtOffsetsDeliversJustWhatFollowsThem(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	b := open(t, simdisk.New())
	const queues = 3
	topic := got(b.EnsureTopic("orders", queues))
	for range 40 {
		b.commit(func(batch *Batch) { batch.Append(topic, Queue(random.IntN(queues)), &message.Message{}) })
	}
	for i := range 100 {
		offsets := make([]Offset, queues)
		for q := range offsets {
			_, end := topic.QueueRange(Queue(q))
			offsets[q] = Offset(random.IntN(int(end) + 1))
		}
		var want []Seq
		must(topic.Read(0, func(r *Record) bool {
			if r.Offset >= offsets[r.Queue] {
				want = append(want, r.Seq)
			}
			return true
		}))

		g := got(topic.CreateGroup(GroupConfig{Name: GroupName{"test", fmt.Sprint(i)}}, got(topic.StartAt(offsets))))
		if before := got(g.Offsets(queues)); !slices.Equal(before, offsets) {
			t.Fatalf("a group that starts at %v is at %v", offsets, before)
		}
		if seqs := takeAll(g); !slices.Equal(seqs, want) {
			t.Fatalf("from %v it delivers %v, and not %v", offsets, seqs, want)
		}
		b.Sync()
		if unanswered := got(g.Offsets(queues)); !slices.Equal(unanswered, offsets) {
			t.Fatalf("with nothing answered, a group that started at %v is at %v", offsets, unanswered)
		}
	}
}
