package consumer_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/internal/door/nats"
	"example.com/tribus/internal/message"
)

// patience bounds every wait for something that should happen.
const patience = 30 * time.Second

// client is nats.go, connected to a node that has the stream S on "s.>".
type client struct {
	*node
	ctx     context.Context
	address string
	conn    *natsgo.Conn
	js      jetstream.JetStream
	legacy  natsgo.JetStreamContext
}

func connect(t testing.TB) *client {
	n := newNode(t)
	door := nats.New(nats.Options{Router: n.router, JetStream: true, MaxPendingBytes: 16 << 20})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	go func() { _ = door.Serve(listener) }()
	t.Cleanup(func() { check(t, door.Shutdown(context.Background())) })

	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	conn := must(natsgo.Connect(listener.Addr().String(), natsgo.NoReconnect()))
	t.Cleanup(conn.Close)
	c := &client{n, ctx, listener.Addr().String(), conn, must(jetstream.New(conn)), must(conn.JetStream(natsgo.MaxWait(patience)))}
	must(c.js.CreateStream(ctx, jetstream.StreamConfig{Name: "S", Subjects: []string{"s.>"}}))
	return c
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// fill stores messages whose subjects take turns among a number of keys.
func (c *client) fill(count, keys, size int) {
	batch, body := c.broker.NewBatch(), make([]byte, size)
	for i := range count {
		batch.Append(c.broker.Topic("S"), 0, &message.Message{Subject: fmt.Append(nil, "s.", i%keys), Body: body})
	}
	check(c.t, batch.Commit())
}

func (c *client) fetch(from jetstream.Consumer, count int) (messages []jetstream.Msg) {
	c.t.Helper()
	for m := range must(from.Fetch(count, jetstream.FetchMaxWait(patience))).Messages() {
		messages = append(messages, m)
	}
	if len(messages) != count {
		c.t.Fatalf("got %d messages of %d", len(messages), count)
	}
	return messages
}

func seqOf(m jetstream.Msg) uint64 { return must(m.Metadata()).Sequence.Stream }

func TestConfirmedAcksSurvivePowerLoss(t *testing.T) {
	c := connect(t)
	c.fill(10, 1, 1)
	consumer := must(c.js.CreateConsumer(c.ctx, "S", jetstream.ConsumerConfig{Durable: "C", AckWait: time.Hour}))
	messages := c.fetch(consumer, 6)
	for _, m := range messages[:4] {
		check(t, m.DoubleAck(c.ctx))
	}
	c.restart(true)

	if i := must(consumer.Info(c.ctx)); i.AckFloor.Stream != 4 || i.NumAckPending != 2 || i.NumPending != 4 {
		t.Fatalf("came back as %+v", i)
	}
	// What was delivered before can still be answered.
	check(t, messages[4].DoubleAck(c.ctx))
	check(t, messages[5].Nak())
	if again := must(c.fetch(consumer, 5)[0].Metadata()); again.Sequence.Stream != 6 || again.NumDelivered != 2 {
		t.Fatalf("first got %+v", again)
	}
}

func TestWorkersKeepEachKeyInOrder(t *testing.T) {
	const count, keys = 600, 7
	c := connect(t)
	c.fill(count, keys, 1)
	consumer := must(c.js.CreateConsumer(c.ctx, "S", jetstream.ConsumerConfig{Metadata: map[string]string{"tribus.order_by": "subject"}}))

	var mu sync.Mutex
	finished := map[string][]uint64{}
	var left sync.WaitGroup
	left.Add(count)
	for range 4 {
		worker := must(consumer.Consume(func(m jetstream.Msg) {
			if meta := must(m.Metadata()); meta.Sequence.Stream%10 == 0 && meta.NumDelivered == 1 {
				_ = m.Nak()
				return
			}
			mu.Lock()
			finished[m.Subject()] = append(finished[m.Subject()], seqOf(m))
			mu.Unlock()
			_ = m.Ack()
			left.Done()
		}, jetstream.PullMaxMessages(10)))
		defer worker.Stop()
	}
	left.Wait()
	for key, order := range finished {
		if !slices.IsSorted(order) {
			t.Errorf("%s went %v", key, order)
		}
	}
}

func TestContinuousPullByBytesGetsEverything(t *testing.T) {
	const count = 2000
	c := connect(t)
	c.fill(count, 3, 300)
	consumer := must(c.js.CreateConsumer(c.ctx, "S", jetstream.ConsumerConfig{Durable: "C", MaxAckPending: 64}))
	// If a whole answer is consumed before the client has finished sending its pull, it sends no other
	// until it misses a heartbeat. That is rare, so wrong bookkeeping would still run out of patience.
	messages := must(consumer.Messages(jetstream.PullMaxBytes(5000),
		jetstream.PullHeartbeat(500*time.Millisecond), jetstream.WithMessagesErrOnMissingHeartbeat(false)))
	defer messages.Stop()
	for want := uint64(1); want <= count; want++ {
		m := must(messages.Next(jetstream.NextContext(c.ctx)))
		if meta := must(m.Metadata()); meta.Sequence.Stream != want || meta.NumPending != count-want {
			t.Fatalf("message %d is %+v", want, meta)
		}
		check(t, m.Ack())
	}
	if i := must(consumer.Info(c.ctx)); i.AckFloor.Stream != count || i.NumAckPending != 0 {
		t.Fatalf("ended as %+v", i)
	}
}

func TestOrderedConsumersCostNoSync(t *testing.T) {
	c := connect(t)
	c.fill(100, 2, 1)
	before := c.broker.Stats().Syncs

	ordered := must(c.js.OrderedConsumer(c.ctx, "S", jetstream.OrderedConsumerConfig{FilterSubjects: []string{"s.1"}}))
	for i, m := range c.fetch(ordered, 50) {
		if seqOf(m) != uint64(2*i+2) {
			t.Fatalf("message %d has sequence %d", i, seqOf(m))
		}
	}
	pushed := must(c.legacy.SubscribeSync("s.0", natsgo.OrderedConsumer()))
	for range 50 {
		must(pushed.NextMsg(patience))
	}
	check(t, pushed.Unsubscribe())
	if syncs := c.broker.Stats().Syncs - before; syncs > 0 {
		t.Errorf("%d syncs", syncs)
	}
}

func TestLegacyQueueAndPullSubscriptions(t *testing.T) {
	const count = 200
	c := connect(t)
	got := make(chan *natsgo.Msg, count)
	for range 2 {
		must(c.legacy.ChanQueueSubscribe("s.>", "workers", got))
	}
	check(t, c.conn.Flush())
	c.fill(count, 1, 1)
	members := map[*natsgo.Subscription]bool{}
	for range count {
		m := <-got
		members[m.Sub] = true
		check(t, m.Ack())
	}
	if i := must(c.legacy.ConsumerInfo("S", "workers")); len(members) != 2 || i.AckFloor.Stream != count || !i.PushBound {
		t.Fatalf("%d members, and %+v", len(members), i)
	}

	puller := must(c.legacy.PullSubscribe("s.>", "puller"))
	if messages := must(puller.Fetch(count + 1)); len(messages) != count {
		t.Fatalf("fetched %d", len(messages))
	}
	check(t, c.legacy.DeleteConsumer("S", "puller"))
	if _, err := puller.Fetch(1); !errors.Is(err, natsgo.ErrNoResponders) {
		t.Fatalf("a pull on a missing consumer gave %v", err)
	}
}

func TestKeyValueWatchEndsItsFirstValuesExactly(t *testing.T) {
	c := connect(t)
	kv := must(c.js.CreateKeyValue(c.ctx, jetstream.KeyValueConfig{Bucket: "B", History: 3}))
	for i := range 12 {
		must(kv.PutString(c.ctx, fmt.Sprint("k", i%3), fmt.Sprint(i)))
	}
	watcher := must(kv.WatchAll(c.ctx))
	for _, want := range []string{"9", "10", "11"} {
		if e := <-watcher.Updates(); e == nil || string(e.Value()) != want {
			t.Fatalf("got %v for %s", e, want)
		}
	}
	if e := <-watcher.Updates(); e != nil {
		t.Fatalf("got %v for the end of the first values", e)
	}
	check(t, kv.Delete(c.ctx, "k1"))
	if e := <-watcher.Updates(); e.Operation() != jetstream.KeyValueDelete {
		t.Fatalf("got %v for a delete", e)
	}
	if keys, history := must(kv.Keys(c.ctx)), must(kv.History(c.ctx, "k0")); !slices.Equal(keys, []string{"k0", "k2"}) || len(history) != 3 {
		t.Fatalf("keys %v, and %d values of k0", keys, len(history))
	}
}

func TestObjectCrossesSeveralFlowControlWindows(t *testing.T) {
	c := connect(t)
	store := must(c.js.CreateObjectStore(c.ctx, jetstream.ObjectStoreConfig{Bucket: "B"}))
	object := bytes.Repeat([]byte("0123456789"), 900_000)
	must(store.PutBytes(c.ctx, "o", object))
	if !bytes.Equal(must(store.GetBytes(c.ctx, "o")), object) {
		t.Fatal("the object changed")
	}
}

func TestMessagesFromOtherDoorsAreConverted(t *testing.T) {
	c := connect(t)
	topic, batch := must(c.broker.EnsureTopic("new orders", 0)), c.broker.NewBatch()
	batch.Append(topic, 0, &message.Message{
		Subject: []byte("new orders"), Dialect: message.Pairs, Header: message.AppendPair(nil, "Note", "a\r\nb"), Body: []byte("body"),
	})
	check(t, batch.Commit())
	for _, headersOnly := range []bool{false, true} {
		consumer := must(c.js.CreateConsumer(c.ctx, "new%20orders", jetstream.ConsumerConfig{HeadersOnly: headersOnly}))
		m := c.fetch(consumer, 1)[0]
		got := fmt.Sprint(m.Subject(), " ", m.Headers().Get("Note"), " ", string(m.Data()), m.Headers().Get("Nats-Msg-Size"))
		if want := map[bool]string{false: "new%20orders a%0D%0Ab body", true: "new%20orders a%0D%0Ab 4"}[headersOnly]; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
