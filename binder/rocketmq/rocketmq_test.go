// The client's Shutdown races with its own heartbeats, so the race detector would fail
// these tests now and then.

//go:build !race

package rocketmq_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	mq "github.com/apache/rocketmq-client-go/v2/producer"

	"example.com/tribus"
	"example.com/tribus/binder"
	"example.com/tribus/binder/bindertest"
	"example.com/tribus/binder/rocketmq"
	"example.com/tribus/internal/binarytest"
	"example.com/tribus/internal/rocketmqclient"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const lease = 1500 * time.Millisecond

// A door is Tribus's RocketMQ door. The real broker is tested under interop.
type door struct {
	t      *testing.T
	dir    string
	broker *tribus.Broker
}

func startDoor(t *testing.T) *door {
	t.Parallel()
	d := &door{t: t, dir: t.TempDir()}
	d.start()
	t.Cleanup(func() { must(t, d.broker.Close(context.Background())) })
	return d
}

func (d *door) start() {
	var err error
	d.broker, err = tribus.Start(d.dir, tribus.Logger(slog.New(slog.DiscardHandler)), tribus.Flags("--doors=rocketmq",
		"--rocketmq-transaction-timeout=1s", "--rocketmq-transaction-check-interval=500ms", "--rocketmq-transaction-check-max=255"))
	must(d.t, err)
}

func (d *door) Restart() {
	must(d.t, d.broker.Close(context.Background()))
	d.start()
}

func (d *door) Connect() binder.Binder { return d.open() }

func (d *door) open(pairs ...string) binder.Binder {
	metadata := map[string]string{"nameServer": d.broker.Addr(tribus.NameServer)}
	for i := 0; i < len(pairs); i += 2 {
		metadata[pairs[i]] = pairs[i+1]
	}
	b, err := rocketmq.New(d.t.Context(), metadata, slog.New(slog.NewTextHandler(d.t.Output(), nil)))
	must(d.t, err)
	d.t.Cleanup(func() { _ = b.Close(d.t.Context()) })
	return b
}

func TestConformance(t *testing.T) {
	bindertest.Run(t, bindertest.Subject{
		Start: func(t *testing.T) bindertest.Broker { return startDoor(t) }, Lease: lease,
		Except: map[string]string{
			"FailureHoldsUpOnlyItsKey":              "order is kept by queue, so a failure holds up every key of its queue",
			"GroupKeepsItsPlaceWhenItsOrderChanges": "a message that is in the retry topic no longer holds up its key",
		},
	})
}

func publish(t *testing.T, b binder.Binder, messages ...binder.Message) {
	t.Helper()
	p, err := b.BindProducer(t.Context(), binder.ProducerConfig{Destination: "orders"})
	must(t, err)
	must(t, errors.Join(p.PublishAll(t.Context(), messages)...))
}

func tagged(tag, body string) binder.Message {
	return binder.Message{Key: "k", Headers: []binder.Header{{Name: "rocketmq-tag", Value: tag}}, Body: []byte(body)}
}

// consume returns a check of what arrives next, as "body#attempt". It fails the bodies that start with "bad".
func consume(t *testing.T, b binder.Binder, config binder.ConsumerConfig) (expect func(...string)) {
	t.Helper()
	got := make(chan string, 100)
	config.Backoff = binder.Backoff{Initial: time.Millisecond}
	_, err := b.BindConsumer(t.Context(), config, func(_ context.Context, d *binder.Delivery) error {
		if got <- fmt.Sprintf("%s#%d", d.Body, d.Attempt); strings.HasPrefix(string(d.Body), "bad") {
			return errors.New("bad")
		}
		return nil
	})
	must(t, err)
	return func(want ...string) {
		t.Helper()
		for _, want := range want {
			if next := binarytest.Receive(t, want, got); next != want {
				t.Fatalf("got %s, want %s", next, want)
			}
		}
	}
}

func TestSubscriptionFilters(t *testing.T) {
	b := startDoor(t).open()
	// Aa and BB have one hash.
	publish(t, b, tagged("Aa", "1"), tagged("BB", "2"), tagged("paid", "3"), tagged("Aa", "4"))
	filtered := func(group, kind, expression string) binder.ConsumerConfig {
		return binder.ConsumerConfig{Destination: "orders", Group: group, Metadata: map[string]string{"rocketmq-sub-type": kind, "rocketmq-sub-expression": expression}}
	}
	consume(t, b, filtered("tags", "", "Aa || paid"))("1#1", "3#1", "4#1")
	consume(t, b, filtered("sql", "sql92", "TAGS <> 'Aa'"))("2#1", "3#1")
	if _, err := b.BindConsumer(t.Context(), filtered("broken", "sql92", "TAGS <>"), nil); err == nil || !strings.Contains(err.Error(), "code 23") {
		t.Errorf("a broken filter gave %v", err)
	}
}

func TestExhaustedMessageBecomesADeadLetter(t *testing.T) {
	d := startDoor(t)
	publish(t, d.open(), tagged("t", "bad"), tagged("t", "good"))
	config := binder.ConsumerConfig{Destination: "orders", Group: "app"}
	consume(t, d.open("consumerGroup", "orderly", "maxReconsumeTimes", "2", "consumeOrderly", "true"), config)("bad#1", "bad#2", "bad#3", "good#1")
	consume(t, d.open("consumerGroup", "concurrent", "maxReconsumeTimes", "1"), config)("bad#1", "good#1", "bad#2")
	for group, attempt := range map[string]string{"orderly": "bad#2", "concurrent": "bad#3"} {
		consume(t, d.open(), binder.ConsumerConfig{Destination: "%DLQ%" + group, Group: "readers-" + group})(attempt)
	}
}

func TestNewGroupCanStartAtTheEnd(t *testing.T) {
	d := startDoor(t)
	b := d.open("fromWhere", "ConsumeFromLastOffset")
	publish(t, b, tagged("t", "old"))
	stored := time.Now().UnixMilli()
	binarytest.Eventually(t, "the clock has moved", func() bool { return time.Now().UnixMilli() > stored })
	expect := consume(t, b, binder.ConsumerConfig{Destination: "orders", Group: "g"})
	publish(t, b, tagged("t", "new"))
	expect("new#1")
}

func TestSurvivorsTakeADeadMembersQueuesAtOnce(t *testing.T) {
	d := startDoor(t)
	b := d.open()
	publish(t, b, tagged("t", "locked"))
	connect := func(id string) (*rocketmqclient.Client, rocketmqclient.Route) {
		client := rocketmqclient.New(rocketmqclient.Config{NameServers: []string{d.broker.Addr(tribus.NameServer)}}, nil)
		t.Cleanup(client.Close)
		route, err := client.Route(t.Context(), "orders")
		must(t, err)
		must(t, client.JoinConsumers(t.Context(), route.Brokers[0], rocketmqclient.Member{ClientID: id, Group: "g"}, nil))
		return client, route
	}
	// These ids sort last, and the bystander keeps the binder from being alone.
	dying, route := connect("~dying")
	connect("~bystander")
	lock := func(id string, q rocketmqclient.Queue) bool {
		locked, err := dying.Lock(t.Context(), q.Address, rocketmqclient.Member{ClientID: id, Group: "g"}, []rocketmqclient.QueueID{q.QueueID})
		must(t, err)
		return len(locked) == 1
	}
	if !lock("~dying", route.Queues[1]) {
		t.Fatal("the queue is locked already")
	}
	inQueue := func(number string) binder.Message {
		return binder.Message{Headers: []binder.Header{{Name: "rocketmq-queue", Value: number}}, Body: []byte("in " + number)}
	}
	publish(t, b, inQueue("0"), inQueue("1"))
	expect := consume(t, b, binder.ConsumerConfig{Destination: "orders", Group: "g", Metadata: map[string]string{"rocketmq-sub-type": "sql92", "rocketmq-sub-expression": "TAGS IS NULL"}})
	expect("in 0#1")
	died := time.Now()
	dying.Close()
	if expect("in 1#1"); time.Since(died) > 45*time.Second {
		t.Error("it waited for the lock to lapse")
	}
}

// Dapr's component is this client with its hash selector.
func TestLayoutIsThatOfDaprsComponent(t *testing.T) {
	d := startDoor(t)
	nameServers := []string{d.broker.Addr(tribus.NameServer)}
	producer, err := mq.NewDefaultProducer(mq.WithNameServer(nameServers), mq.WithInstanceName(rand.Text()), mq.WithNamespace("shop"),
		mq.WithQueueSelector(mq.NewHashQueueSelector()), mq.WithSendMsgTimeout(binarytest.Patience))
	must(t, err)
	must(t, producer.Start())
	defer func() { _ = producer.Shutdown() }()
	b, queues := d.open("nameSpace", "shop"), make(map[string]int)
	for n := range 16 {
		key := fmt.Sprint("customer", n)
		sent, err := producer.SendSync(t.Context(), primitive.NewMessage("orders", []byte("theirs")).WithShardingKey(key))
		must(t, err)
		queues[key] = sent.MessageQueue.QueueId
		publish(t, b, binder.Message{Body: []byte("ours"), Headers: []binder.Header{
			{Name: "rocketmq-shardingkey", Value: key}, {Name: "RocketMQ-Tag", Value: "paid"}, {Name: "rocketmq-key", Value: "a,b"}, {Name: "colour", Value: "red"},
		}})
	}

	got := make(chan *primitive.MessageExt, len(queues))
	c, err := consumer.NewPushConsumer(consumer.WithNameServer(nameServers), consumer.WithInstance(rand.Text()), consumer.WithNamespace("shop"), consumer.WithGroupName("g"))
	must(t, err)
	must(t, c.Subscribe("orders", consumer.MessageSelector{Type: consumer.TAG, Expression: "paid"},
		func(_ context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
			got <- messages[0]
			return consumer.ConsumeSuccess, nil
		}))
	must(t, c.Start())
	defer func() { _ = c.Shutdown() }()
	for range len(queues) {
		m := binarytest.Receive(t, "a message", got)
		if queue, known := queues[m.GetShardingKey()]; !known || queue != m.Queue.QueueId || m.GetKeys() != "a b" || m.GetProperty("colour") != "red" || string(m.Body) != "ours" {
			t.Errorf("got %v, want it in queue %d", m, queue)
		}
	}
}
