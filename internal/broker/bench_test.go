package broker

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"example.com/tribus/internal/message"
	"example.com/tribus/internal/store/disk/simdisk"
)

const benchBatch = 500

func benchTopic(b *testing.B, config TopicConfig) *Topic {
	broker := got(Open(Options{Dir: b.TempDir()}))
	b.Cleanup(func() { must(broker.Close()) })
	config.Name, config.Queues = "bench", 1
	return got(broker.CreateTopic(config))
}

// pipelined runs n commands, with a few batches in flight.
func pipelined(broker *Broker, n int, add func(batch *Batch, i int)) {
	free := make(chan *Batch, 4)
	for range cap(free) {
		free <- broker.NewBatch()
	}
	for i := 0; i < n; {
		batch := <-free
		batch.Reset()
		for end := min(i+benchBatch, n); i < end; i++ {
			add(batch, i)
		}
		batch.Submit(func() { free <- batch })
	}
	broker.Sync()
}

func BenchmarkAppend(b *testing.B) {
	for _, c := range []struct {
		name     string
		config   TopicConfig
		subjects int
		ids      bool
	}{
		{name: "one subject", subjects: 1},
		{name: "10000 subjects", subjects: 10_000},
		{name: "at a limit", subjects: 10, config: TopicConfig{MaxMessages: 100_000}},
		{name: "ids", subjects: 1, ids: true, config: TopicConfig{DuplicateWindow: DefaultDuplicateWindow}},
		{name: "2 million keys", subjects: 2_000_000, config: TopicConfig{MaxPerSubject: 1}},
	} {
		b.Run(c.name, func(b *testing.B) {
			t := benchTopic(b, c.config)
			m, o := message.Message{Body: make([]byte, 128)}, AppendOptions{}
			b.ResetTimer()
			pipelined(t.broker, b.N, func(batch *Batch, i int) {
				m.Subject = strconv.AppendInt(append(m.Subject[:0], "key."...), rand.Int64N(int64(c.subjects)), 10)
				if c.ids {
					o.ID = strconv.AppendUint(o.ID[:0], rand.Uint64(), 16)
				}
				batch.AppendWith(t, 0, &m, &o)
			})
		})
	}
}

func BenchmarkTakeAndAck(b *testing.B) {
	for name, retention := range map[string]Retention{"limits": UntilLimits, "work queue": UntilOneAcks} {
		b.Run(name, func(b *testing.B) {
			t := benchTopic(b, TopicConfig{Retention: retention})
			m := message.Message{Subject: []byte("s"), Body: make([]byte, 128)}
			pipelined(t.broker, b.N, func(batch *Batch, _ int) { batch.Append(t, 0, &m) })
			g := got(t.CreateGroup(GroupConfig{Name: billing}, Start{}))
			b.ResetTimer()
			pipelined(t.broker, b.N, func(batch *Batch, i int) {
				if i%benchBatch == 0 {
					got(g.Take(benchBatch, func(*Delivery) bool { return true }))
				}
				batch.Ack(g, Seq(i+1))
			})
		})
	}
}

func TestHotPathsDoNotAllocateForEachMessage(t *testing.T) {
	b := got(Open(Options{FS: simdisk.New(), Dir: "/data"}))
	defer b.Close()
	topic := got(b.EnsureTopic("orders", 0))
	g := got(topic.CreateGroup(GroupConfig{Name: billing}, Start{}))
	batch, m := b.NewBatch(), message.Message{Subject: []byte("orders")}
	const messages = 2000
	allocations := testing.AllocsPerRun(20, func() {
		batch.Reset()
		got(g.Take(messages, func(d *Delivery) bool { batch.Ack(g, d.Seq); return true }))
		for range messages {
			batch.Append(topic, AnyQueue, &m)
		}
		must(batch.Commit())
	})
	// The simulated disk allocates for each sector.
	if allocations > messages/2 {
		t.Errorf("%.0f allocations to append, take and ack %d messages", allocations, messages)
	}
}
