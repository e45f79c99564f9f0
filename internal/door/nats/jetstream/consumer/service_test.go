package consumer_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/consumer"
	"example.com/tribus/internal/door/nats/reply"
	"example.com/tribus/internal/router"
)

// begin returns a script's client on a stream S with three messages, and a consumer C.
func begin(t *testing.T, config string) (*script, *routerLink) {
	l := newRouterLink(t)
	s := newScript(t, l)
	s.run("stream", "")
	s.words = []string{"s.a", "s.b", "s.c"}
	s.run("publish", "")
	s.words = []string{"C"}
	s.run("consumer", config)
	return s, l
}

func TestDamageIsLoggedAndTriedAgainSlowly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, l := begin(t, "")
		l.stop()
		const file, offset = "/data/topics/2/0.seg", 20
		l.disk.FlipBit(file, offset)
		var log bytes.Buffer
		l.logger = slog.New(slog.NewTextHandler(&log, nil))
		l.open()

		s.run("pull", `"batch":3`)
		time.Sleep(time.Minute)
		arrived := l.settle()
		if tries := strings.Count(log.String(), "0.seg"); len(arrived) > 0 || tries < 2 || tries > 12 {
			t.Fatalf("got %v, and logged:\n%s", arrived, &log)
		}
		l.disk.FlipBit(file, offset)
		time.Sleep(time.Minute)
		if arrived := l.settle(); len(arrived) != 3 {
			t.Fatalf("after the repair, got %v", arrived)
		}
	})
}

func TestWaitingConsumerHoldsNoGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, l := begin(t, `"ack_policy":"explicit", "inactive_threshold":1h`)
		s.run("pull", `"batch":9, "expires":1h, "idle_heartbeat":1m`)
		arrived := l.settle()
		stacks := make([]byte, 1<<20)
		if stacks = stacks[:runtime.Stack(stacks, true)]; len(arrived) != 3 || bytes.Contains(stacks, []byte("jetstream/consumer.")) {
			t.Fatalf("got %v, with these goroutines:\n%s", arrived, stacks)
		}
	})
}

func TestMalformedAnswersEndNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, l := begin(t, `"ack_policy":"all"`)
		s.run("pull", `"batch":2`)
		l.settle()
		for _, rest := range []string{
			"S", "S.C", "S.C.1", "S.C.1.1.1", "S.CC.1.1.1.1.1", "S.C.1.x.1.1.1", "S.C.1.-1.1.1.1", "S.C.1.0.1.1.1",
			"S.C.1.3.3.1.1", "S.C.1.18446744073709551617.1.1.1",
		} {
			l.publish(received{subject: "$JS.ACK." + rest, reply: "confirmed"})
		}
		l.publish(received{subject: "$JS.FC.S.C.0"})
		s.out.Reset()
		if s.run("info", ""); len(s.backlog) > 0 || !strings.Contains(s.out.String(), "ack_pending=2") {
			t.Fatalf("got %v, and the info %s", s.backlog, &s.out)
		}
	})
}

func newService(t *testing.T, b *broker.Broker) *consumer.Service {
	r := router.New()
	replies := reply.New(b, r)
	s := consumer.New(consumer.Options{Broker: b, Router: r, Replies: replies, Mux: api.NewMux(b, r, replies)})
	s.Start()
	t.Cleanup(s.Close)
	return s
}

func TestImportRefusesWhatCreateWould(t *testing.T) {
	const worker = `{"next":1,"config":{"name":%q,"ack_policy":%q}}`
	for name, backup := range map[string]string{
		"overlap":         fmt.Sprintf(worker+","+worker, "A", "explicit", "B", "explicit"),
		"cumulative acks": fmt.Sprintf(worker, "A", "all"),
		"long name":       fmt.Sprintf(worker, strings.Repeat("A", api.MaxNameBytes+1), "explicit"),
	} {
		c := connect(t)
		must(c.js.CreateStream(c.ctx, jetstream.StreamConfig{Name: "W", Retention: jetstream.WorkQueuePolicy}))
		if newService(t, c.broker).Import(c.broker.Topic("W"), []byte("["+backup+"]")) == nil {
			t.Errorf("%s: imported", name)
		}
	}
}

func TestImportedConsumerWorksWhateverItsNumbers(t *testing.T) {
	c := connect(t)
	c.fill(2, 1, 1)
	const backup = `[{"next":0,"deliveries":18446744073709551614,"config":{"name":"C","durable_name":"C","ack_policy":"explicit"}}]`
	check(t, newService(t, c.broker).Import(c.broker.Topic("S"), []byte(backup)))
	c.restart(false)
	imported := must(c.js.Consumer(c.ctx, "S", "C"))
	for _, m := range c.fetch(imported, 2) {
		check(t, m.DoubleAck(c.ctx))
	}
	if i := must(imported.Info(c.ctx)); i.AckFloor.Stream != 2 || i.NumAckPending != 0 {
		t.Errorf("the floor is %d, with %d unacknowledged", i.AckFloor.Stream, i.NumAckPending)
	}
}

func TestImportedConsumerHasTheSameLeftToFinish(t *testing.T) {
	c := connect(t)
	c.fill(5, 1, 1)
	messages := c.fetch(must(c.js.CreateConsumer(c.ctx, "S", jetstream.ConsumerConfig{Durable: "C"})), 3)
	check(t, messages[1].DoubleAck(c.ctx))
	data := must(newService(t, c.broker).Export(c.broker.Topic("S")))

	other := connect(t)
	other.fill(5, 1, 1)
	check(t, newService(t, other.broker).Import(other.broker.Topic("S"), data))
	other.restart(false)
	var seqs []uint64
	for _, m := range other.fetch(must(other.js.Consumer(other.ctx, "S", "C")), 4) {
		seqs = append(seqs, seqOf(m))
	}
	if !slices.Equal(seqs, []uint64{1, 3, 4, 5}) {
		t.Errorf("got %v", seqs)
	}

	b := brokertest.New(t)
	for _, bad := range []string{`{`, `[{}]`, `[{"config":{"name":"a b"}}]`, `[{"config":{"name":"C","deliver_subject":"a\r\nb"}}]`} {
		if newService(t, b).Import(must(b.EnsureTopic("t", 1)), []byte(bad)) == nil {
			t.Errorf("imported %s", bad)
		}
	}
}

// Large bodies are written during a Take, so their answers can reach the broker before its record.
func TestWorkQueueEmptiesWhateverWorkersAnswer(t *testing.T) {
	const count = 1500
	c := connect(t)
	queue := must(c.js.CreateStream(c.ctx, jetstream.StreamConfig{Name: "W", Retention: jetstream.WorkQueuePolicy}))
	workers := must(queue.CreateConsumer(c.ctx, jetstream.ConsumerConfig{Durable: "C", MaxAckPending: 40, AckWait: time.Hour}))

	var mu sync.Mutex
	finished := map[uint64]int{}
	var left sync.WaitGroup
	left.Add(count)
	for _, batch := range []int{1, 7, 100} {
		worker := must(workers.Consume(func(m jetstream.Msg) {
			if rand.N(5) == 0 {
				_ = m.NakWithDelay(rand.N(3 * time.Millisecond))
				return
			}
			_ = m.InProgress()
			_ = []func() error{m.Ack, m.Term}[rand.N(2)]()
			mu.Lock()
			defer mu.Unlock()
			if finished[seqOf(m)]++; finished[seqOf(m)] == 1 {
				left.Done()
			}
		}, jetstream.PullMaxMessages(batch)))
		defer worker.Stop()
	}
	for i := range count {
		check(t, c.conn.PublishMsg(&natsgo.Msg{Subject: "W", Data: make([]byte, []int{10, 10, 40 << 10}[i%3])}))
	}
	left.Wait()

	i, state := must(workers.Info(c.ctx)), must(queue.Info(c.ctx)).State
	if got := fmt.Sprint(i.AckFloor.Stream, i.NumAckPending, i.NumPending, state.Msgs); got != fmt.Sprint(count, 0, 0, 0) {
		t.Errorf("floor, unacknowledged, pending and stored are %s", got)
	}
	for seq, times := range finished {
		if times > 1 {
			t.Errorf("message %d was finished %d times", seq, times)
		}
	}
}
