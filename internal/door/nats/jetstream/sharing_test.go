package jetstream_test

import (
	"errors"
	"fmt"
	"testing"

	natsgo "github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/message"
)

// otherDoor publishes as Dapr does.
func (f *fixture) otherDoor(name, body string) *broker.Topic {
	topic, batch := must(f.broker.TopicFor(name)), f.broker.NewBatch()
	batch.Append(topic, broker.AnyQueue, &message.Message{
		Subject: []byte(name), Header: message.AppendPair(nil, "Note", "two\r\nlines"), Body: []byte(body), Dialect: message.Pairs,
	})
	check(f.t, batch.Commit())
	return topic
}

func (f *fixture) names(options ...js.StreamListOpt) string {
	var names []string
	for name := range f.StreamNames(f.ctx, options...).Name() {
		names = append(names, name)
	}
	return fmt.Sprint(names)
}

func TestSubscribersHearOtherDoorsOnce(t *testing.T) {
	f := start(t)
	f.create(js.StreamConfig{Name: "copy", Sources: []*js.StreamSource{{Name: "orders%2Eeu"}}})
	orders, odd := f.subscribe("orders.*"), f.subscribe("with%20space")
	f.otherDoor("orders.eu", "first")
	f.awaitSeq("copy", 1)
	f.otherDoor("orders.eu", "second")
	equal(t, summarize(must(orders.NextMsgWithContext(f.ctx))), "Note: two%0D%0Alines | first")
	equal(t, string(must(orders.NextMsgWithContext(f.ctx)).Data), "second")
	equal(t, f.state("orders%2Eeu").Msgs, 2)

	f.otherDoor("with space", "escaped")
	equal(t, string(must(odd.NextMsgWithContext(f.ctx)).Data), "escaped")
	equal(t, f.get("with%20space", 1).Subject, "with%20space")
}

func TestFirstUseTopicOverhearsOnlyPlainPublishes(t *testing.T) {
	f := start(t)
	for _, name := range []string{"orders", "$private", "_INBOX", "*"} {
		f.otherDoor(name, "")
		check(t, f.nc.Publish(name, []byte("plain")))
	}
	if _, err := f.nc.RequestWithContext(f.ctx, "orders", nil); !errors.Is(err, natsgo.ErrNoResponders) {
		t.Errorf("a request to the topic's name: %v", err)
	}
	equal(t, fmt.Sprint(f.state("orders").Msgs, f.state("$private").Msgs, f.state("_INBOX").Msgs, f.state("%2A").Msgs), "2 1 1 1")

	// A stream may capture the name, and then has the messages to itself for as long as it lasts.
	f.create(js.StreamConfig{Name: "s", Subjects: []string{"orders"}})
	check(t, f.nc.Publish("orders", nil))
	equal(t, fmt.Sprint(f.state("orders").Msgs, f.state("s").Msgs), "2 1")
	check(t, f.DeleteStream(f.ctx, "s"))
	check(t, f.nc.Publish("orders", nil))
	equal(t, f.state("orders").Msgs, 3)
}

func TestOtherDoorsTopicsAreNotListed(t *testing.T) {
	f := start(t)
	f.otherDoor("orders", "")
	must(f.broker.CreateTopic(broker.TopicConfig{Name: "hidden", Origin: broker.Internal, Queues: 1}))
	f.create(js.StreamConfig{Name: "mine", MaxBytes: 1000})
	must(f.send("mine", "body"))

	equal(t, f.names(), "[mine]")
	equal(t, f.names(js.WithStreamListSubject(">")), "[mine]")
	equal(t, f.names(js.WithStreamListSubject("orders")), "[orders]")
	account := must(f.AccountInfo(f.ctx))
	equal(t, fmt.Sprint(account.Streams, account.Store, account.ReservedStore, account.API.Level), "1 38 1000 4")
	if _, err := f.Stream(f.ctx, "hidden"); !errors.Is(err, js.ErrStreamNotFound) {
		t.Errorf("an internal topic: %v", err)
	}
}

func TestCreatingAStreamAdoptsItsTopic(t *testing.T) {
	f := start(t)
	for name, declare := range map[string]func(js.StreamConfig) (js.Stream, error){
		"created": func(c js.StreamConfig) (js.Stream, error) { return f.CreateStream(f.ctx, c) },
		"updated": func(c js.StreamConfig) (js.Stream, error) { return f.CreateOrUpdateStream(f.ctx, c) },
	} {
		topic := f.otherDoor(name, "early")
		config := js.StreamConfig{Name: name, Storage: js.MemoryStorage, Retention: js.WorkQueuePolicy}
		equal(t, must(declare(config)).CachedInfo().State.Msgs, 1)
		must(declare(config))
		check(t, f.nc.Publish(name, nil))
		equal(t, must(f.send(name, "")).Sequence, 3)
		c := topic.Config()
		equal(t, fmt.Sprint(c.Queues, c.MaxAge, c.KeepUnconsumed, c.Volatile), "4 0s false false")
	}
	equal(t, f.names(), "[created updated]")

	f.otherDoor("used", "")
	_, err := f.CreateStream(f.ctx, js.StreamConfig{Name: "used", Mirror: &js.StreamSource{Name: "created"}})
	expectCode(t, err, 10052, "another protocol")
	must(f.broker.CreateTopic(broker.TopicConfig{Name: "channel", Origin: broker.Channel, Queues: 1}))
	_, err = f.CreateStream(f.ctx, js.StreamConfig{Name: "channel"})
	expectCode(t, err, 10052, "NATS Streaming")
}
