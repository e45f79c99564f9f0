package bridge_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	js "github.com/nats-io/nats.go/jetstream"

	"example.com/tribus"
	"example.com/tribus/binder"
	"example.com/tribus/internal/binarytest"
)

func publishKeyed(t *testing.T, b *tribus.Broker, first, end int) {
	t.Helper()
	producer, err := b.Binder().BindProducer(t.Context(), binder.ProducerConfig{Destination: "orders.new"})
	must(t, err)
	var messages []binder.Message
	for n := first; n < end; n++ {
		messages = append(messages, binder.Message{
			Key: fmt.Sprint("k", n%5), ContentType: "text/plain", Headers: []binder.Header{{Name: "Colour", Value: "red"}}, Body: fmt.Append(nil, n),
		})
	}
	must(t, errors.Join(producer.PublishAll(t.Context(), messages)...))
}

func TestRelayKeepsHeadersAndOrderThereAndBack(t *testing.T) {
	t.Parallel()
	const count = 100
	from, between, to := tribus.StartTest(t), startSite(t), tribus.StartTest(t)
	between.create(js.StreamConfig{})
	out := options(t, address(from, "tribus"), between.address, "orders.new")
	for _, first := range []int{0, count / 2} {
		publishKeyed(t, from, first, first+count/2)
		b, stop := follow(t, out)
		awaitCopied(t, b, count/2)
		stop()
	}
	// The app's own durable must be left alone.
	b, _ := follow(t, options(t, between.address+"?durableName=billing", address(to, "tribus"), "orders.>"))
	awaitCopied(t, b, count)
	if _, err := between.Consumer(t.Context(), "ORDERS", "billing"); !errors.Is(err, js.ErrConsumerNotFound) {
		t.Errorf("looking for the app's durable gave %v", err)
	}

	got := make(chan string, 2*count)
	_, err := to.Binder().BindConsumer(t.Context(), binder.ConsumerConfig{Destination: "orders.new", Group: "g"}, func(_ context.Context, d *binder.Delivery) error {
		got <- fmt.Sprintln(d.Key, d.ContentType, slices.Contains(d.Headers, binder.Header{Name: "Colour", Value: "red"}), string(d.Body))
		return nil
	})
	must(t, err)
	seen := make(map[string]int)
	for range count {
		line := binarytest.Receive(t, "a copy", got)
		key, _, _ := strings.Cut(line, " ")
		if want := fmt.Sprintln(key, "text/plain", true, seen[key]*5+int(key[1]-'0')); line != want {
			t.Fatalf("got %q, want %q", line, want)
		}
		seen[key]++
	}
}

func TestRelayStopsWhenTheSourceIsIdle(t *testing.T) {
	t.Parallel()
	opts := options(t, address(tribus.StartTest(t), "tribus"), address(tribus.StartTest(t), "tribus"), "orders.new")
	opts.Idle = time.Millisecond
	run(t, opts, 0)
}

func TestRelayLeavesAtTheSourceWhatItCannotCopy(t *testing.T) {
	t.Parallel()
	from, to := tribus.StartTest(t), startSite(t)
	publishKeyed(t, from, 0, 1)
	opts := options(t, address(from, "tribus"), to.address, "orders.new")
	opts.Idle, opts.Patience = time.Hour, 0
	expectFailure(t, opts, "no stream captures")

	to.create(js.StreamConfig{})
	b, _ := follow(t, opts)
	awaitCopied(t, b, 1)
	to.expectLeft("audit", "0")
}

func TestRelayNoticesItsOwnCopies(t *testing.T) {
	t.Parallel()
	b := tribus.StartTest(t)
	publishKeyed(t, b, 0, 1)
	opts := options(t, address(b, "tribus"), address(b, "tribus")+"?disguise=1", "orders.new")
	opts.Idle = time.Hour
	expectFailure(t, opts, "the same broker")
}
