package bindertest

import (
	"bytes"
	"context"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"time"

	"example.com/tribus/binder"
)

var cases = []struct {
	name string
	run  func(*fixture)
}{
	{"MessageArrivesIntact", messageArrivesIntact},
	{"DestinationsAreSeparate", destinationsAreSeparate},
	{"EachGroupStartsAtTheFirstMessage", eachGroupStartsAtTheFirstMessage},
	{"ConsumersOfAGroupShare", consumersOfAGroupShare},
	{"GroupKeepsItsBacklog", groupKeepsItsBacklog},
	{"FailureIsRetriedWithBackoff", failureIsRetriedWithBackoff},
	{"FailuresHoldUpNothing", failuresHoldUpNothing},
	{"SlowHandlerIsNotDoubled", slowHandlerIsNotDoubled},
	{"ConcurrencyIsBounded", concurrencyIsBounded},
	{"CloseLetsHandlersFinish", closeLetsHandlersFinish},
	{"ForcedCloseLosesNothing", forcedCloseLosesNothing},
	{"ClosedBinderRefuses", closedBinderRefuses},
	{"BadConfigIsRefused", badConfigIsRefused},
	{"MissingCapabilityIsRefusedByName", missingCapabilityIsRefusedByName},
}

var errHandler = errors.New("the handler failed")

func numbered(prefix string, n int) []string {
	bodies := make([]string, n)
	for i := range bodies {
		bodies[i] = prefix + strconv.Itoa(i)
	}
	return bodies
}

func messageArrivesIntact(f *fixture) {
	sent := binder.Message{
		Key:         "customer 7",
		ContentType: "image/png",
		Headers:     []binder.Header{{Name: "colour", Value: "blå\r\n: x"}},
		Body:        bytes.Repeat([]byte{0, 0xff, '\r', '\n'}, 50_000),
	}
	if f.binder.Capabilities().Has(binder.TTL) {
		sent.Expires = time.Now().Add(time.Hour).Truncate(time.Second)
	}
	in := f.consume(f.binder, config("g"), nil)
	f.must(f.producer(destination).Publish(f.Context(), &sent))
	got := in.next()
	if !got.Expires.Equal(sent.Expires) {
		f.Errorf("expires at %v, want %v", got.Expires, sent.Expires)
	}
	if got.Expires = sent.Expires; !reflect.DeepEqual(got.Message, sent) {
		f.Errorf("got key %q, type %q, headers %q and %d bytes", got.Key, got.ContentType, got.Headers, len(got.Body))
	}
	if got.ID == "" || got.Attempt != 1 || time.Since(got.Time).Abs() > time.Hour {
		f.Errorf("got id %q, attempt %d and time %v", got.ID, got.Attempt, got.Time)
	}

	f.publish("")
	if got := in.next(); !reflect.DeepEqual(got.Message, binder.Message{}) {
		f.Errorf("an empty message arrived as %+v", got.Message)
	}
}

func destinationsAreSeparate(f *fixture) {
	names := []string{"orders", "orders/eu", "orders.eu"}
	for _, name := range names {
		f.must(f.producer(name).Publish(f.Context(), &binder.Message{Body: []byte(name)}))
	}
	for _, name := range names {
		in := f.consume(f.binder, binder.ConsumerConfig{Destination: name, Group: "g"}, nil)
		in.expect(name)
		in.expectNoMore()
	}
}

func eachGroupStartsAtTheFirstMessage(f *fixture) {
	f.publish("a", "b")
	ids := make(map[string]string)
	for _, group := range []string{"billing", "shipping"} {
		in := f.consume(f.binder, config(group), nil)
		for range 2 {
			d := in.next()
			ids[d.ID] = string(d.Body)
		}
	}
	if len(ids) != 2 {
		f.Fatalf("two messages have the ids %v", ids)
	}
}

func consumersOfAGroupShare(f *fixture) {
	release := make(gate)
	first := f.consume(f.binder, config("g"), release.hold)
	second := f.consume(f.connect(), config("g"), release.hold)
	bodies := numbered("m", 100)
	f.publish(bodies...)

	// Neither can finish a message yet, so each must be given one.
	all := &inbox{f: f, got: make(chan binder.Delivery, len(bodies))}
	all.got <- first.next()
	all.got <- second.next()
	close(release)
	for len(all.got) < len(bodies) {
		select {
		case d := <-first.got:
			all.got <- d
		case d := <-second.got:
			all.got <- d
		case <-time.After(patience):
			f.Fatalf("only %d messages arrived", len(all.got))
		}
	}
	all.expect(bodies...)
	first.expectNoMore()
	second.expectNoMore()
}

func groupKeepsItsBacklog(f *fixture) {
	in := f.consume(f.binder, config("g"), nil)
	f.publish("before")
	in.expect("before")
	in.expectNoMore()

	f.publish("while away")
	in = f.consume(f.connect(), config("g"), nil)
	in.expect("while away")
	f.outlastLease()
	in.expectNoMore()
}

func failureIsRetriedWithBackoff(f *fixture) {
	const failures = 3
	c := config("g")
	times := make(chan time.Time, failures+1)
	in := f.consume(f.binder, c, func(_ context.Context, d *binder.Delivery) error {
		times <- time.Now()
		if d.Attempt <= failures {
			return errHandler
		}
		return nil
	})
	f.publish("flaky")
	first, previous := in.next(), receive(f, times)
	for failed := 1; failed <= failures; failed++ {
		d, at := in.next(), receive(f, times)
		if d.ID != first.ID || d.Attempt != failed+1 {
			f.Fatalf("after %d failures of %s came attempt %d of %s", failed, first.ID, d.Attempt, d.ID)
		}
		// Brokers round times, and their clocks are not ours.
		if waited, want := at.Sub(previous), c.Backoff.Delay(failed); waited < want*9/10 {
			f.Errorf("failure %d was retried after %v, want %v", failed, waited, want)
		}
		previous = at
	}
	in.expectNoMore()
}

func failuresHoldUpNothing(f *fixture) {
	c := config("g")
	c.Backoff = binder.Backoff{Initial: time.Hour, Max: time.Hour}
	in := f.consume(f.binder, c, func(_ context.Context, d *binder.Delivery) error {
		if string(d.Body) != "good" {
			return errHandler
		}
		return nil
	})
	// More than the 1,000 that brokers commonly allow in flight.
	bad := numbered("bad", 1100)
	f.publish(bad...)
	in.expect(bad...)
	f.publish("good")
	in.expect("good")
}

func slowHandlerIsNotDoubled(f *fixture) {
	c := config("g")
	c.Concurrency = 2
	release := make(gate)
	slow := f.consume(f.binder, c, release.hold)
	f.publish("slow")
	slow.expect("slow")

	rival := f.consume(f.connect(), c, nil)
	f.outlastLease()
	close(release)
	slow.expectNoMore()
	rival.expectNoMore()
}

func concurrencyIsBounded(f *fixture) {
	c := config("g")
	c.Concurrency = 3
	f.publish(numbered("m", 10)...)
	release := make(gate)
	in := f.consume(f.binder, c, release.hold)
	for range c.Concurrency {
		in.next()
	}
	for range 10 - c.Concurrency {
		f.publish("a round trip, in which one handler too many could start")
		if len(in.got) > 0 {
			f.Fatalf("more than %d handlers run at once", c.Concurrency)
		}
		release <- struct{}{}
		in.next()
	}
}

func closeLetsHandlersFinish(f *fixture) {
	release := make(gate)
	in := f.consume(f.binder, config("g"), release.hold)
	f.publish("running")
	in.expect("running")

	closed := make(chan error, 1)
	go func() { closed <- in.Close(f.Context()) }()
	rival := f.consume(f.connect(), config("g"), nil)
	f.outlastLease()
	if len(closed) > 0 {
		f.Fatal("Close returned while a handler ran")
	}
	close(release)
	f.must(receive(f, closed))

	f.outlastLease()
	rival.expectNoMore()
}

func forcedCloseLosesNothing(f *fixture) {
	in := f.consume(f.binder, config("g"), make(gate).hold)
	f.publish("unfinished")
	in.expect("unfinished")

	ctx, cancel := context.WithCancel(f.Context())
	cancel()
	if err := in.Close(ctx); !errors.Is(err, context.Canceled) {
		f.Fatalf("Close returned %v", err)
	}
	f.consume(f.connect(), config("g"), nil).expect("unfinished")
}

func closedBinderRefuses(f *fixture) {
	closing := f.connect()
	in := f.consume(closing, config("g"), nil)
	producer, err := closing.BindProducer(f.Context(), binder.ProducerConfig{Destination: destination})
	f.must(err)
	f.must(closing.Close(f.Context()))

	_, producerErr := closing.BindProducer(f.Context(), binder.ProducerConfig{Destination: destination})
	_, consumerErr := closing.BindConsumer(f.Context(), config("g"), make(gate).hold)
	for _, err := range []error{producerErr, consumerErr, producer.Publish(f.Context(), &binder.Message{})} {
		if !errors.Is(err, binder.ErrClosed) {
			f.Errorf("got %v, want ErrClosed", err)
		}
	}
	f.publish("after")
	f.consume(f.binder, config("g"), nil).expect("after")
	in.expectNoMore()
}

func badConfigIsRefused(f *fixture) {
	if _, err := f.binder.BindProducer(f.Context(), binder.ProducerConfig{}); err == nil {
		f.Error("bound a producer to no destination")
	}
	for _, c := range []binder.ConsumerConfig{{Group: "g"}, {Destination: destination}, {Destination: destination, Group: "g", Concurrency: -1}} {
		if _, err := f.binder.BindConsumer(f.Context(), c, make(gate).hold); err == nil {
			f.Errorf("bound a consumer with %+v", c)
		}
	}
}

func missingCapabilityIsRefusedByName(f *fixture) {
	for _, need := range []binder.Capabilities{binder.Order, binder.Delay, binder.Transactions, binder.TTL, binder.Bulk} {
		c := config("g")
		c.Needs = need
		_, producerErr := f.binder.BindProducer(f.Context(), binder.ProducerConfig{Destination: destination, Needs: need})
		_, consumerErr := f.binder.BindConsumer(f.Context(), c, make(gate).hold)
		for _, err := range []error{producerErr, consumerErr} {
			if f.binder.Capabilities().Has(need) {
				f.must(err)
			} else if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), need.String()) {
				f.Errorf("needing %s gave %v", need, err)
			}
		}
	}
}
