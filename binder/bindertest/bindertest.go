// Package bindertest checks that a binder keeps the promises of package binder.
package bindertest

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/binder"
)

// patience is how long a test waits for something that must happen.
const patience = 30 * time.Second

// A Subject is a binder under test.
type Subject struct {
	// Start gives a test an empty broker of its own. It must take the subject's
	// Destinations.
	Start func(t *testing.T) Broker
	// Lease is how long the broker waits to hear of a message before it delivers
	// it again. The suite runs a handler for three times as long.
	Lease time.Duration
	// FakeTime runs each test under testing/synctest, for a broker that lives in
	// the process and uses no sockets.
	FakeTime bool
	// Unstored leaves out the tests that need groups and stored messages.
	Unstored bool
	// CountsHandBacks is for a broker that takes a message handed back for an attempt.
	CountsHandBacks bool
	// AddedHeaders names those that the binder adds to every delivery.
	AddedHeaders []string
	// StartsWhenBound is for a broker whose new groups get no earlier messages. The
	// suite then makes its groups first.
	StartsWhenBound bool
	// OneBinderPerGroup is for a broker that lets only one binder at a time consume a group.
	OneBinderPerGroup bool
	// UnstableIDs is for a broker where each group knows a message by another id.
	UnstableIDs bool
	// Except gives, by name, the tests that the broker cannot pass, and why.
	Except map[string]string
	// PlainNames is for a broker whose destinations cannot have a slash or a dot.
	PlainNames bool
}

// Destinations returns the names that the suite uses.
func (s Subject) Destinations() []string {
	if s.PlainNames {
		return []string{destination, "orders-eu", "orders_eu"}
	}
	return []string{destination, "orders/eu", "orders.eu"}
}

// A Broker is what one test's binders connect to.
type Broker interface {
	// Connect returns one more binder, which the suite closes.
	Connect() binder.Binder
	// Restart stops the broker and starts it on what it has stored. No binder is
	// open meanwhile.
	Restart()
}

// Run runs the suite.
func Run(t *testing.T, subject Subject) {
	for name := range subject.Except {
		if !slices.ContainsFunc(cases, func(c testCase) bool { return c.name == name }) {
			t.Fatalf("there is no test %s to except", name)
		}
	}
	for _, c := range cases {
		if c.stored && subject.Unstored {
			continue
		}
		run := func(t *testing.T) {
			f := &fixture{T: t, subject: subject, broker: subject.Start(t)}
			f.binder = f.connect()
			if subject.StartsWhenBound {
				f.makeGroups()
			}
			c.run(f)
		}
		t.Run(c.name, func(t *testing.T) {
			if why := subject.Except[c.name]; why != "" {
				t.Skip(why)
			}
			if subject.FakeTime {
				synctest.Test(t, run)
			} else {
				run(t)
			}
		})
	}
}

// A fixture is one test's broker, with a binder connected.
type fixture struct {
	*testing.T
	subject Subject
	broker  Broker
	binder  binder.Binder
}

const destination = "orders"

func (f *fixture) connect() binder.Binder {
	b := f.broker.Connect()
	f.Cleanup(func() {
		// Already cancelled, so that a failed test's handlers are not waited for.
		_ = b.Close(f.Context())
	})
	return b
}

// rival returns the binder for a second consumer of a group.
func (f *fixture) rival() binder.Binder {
	if f.subject.OneBinderPerGroup {
		return f.binder
	}
	return f.connect()
}

func (f *fixture) makeGroups() {
	for _, group := range []string{"g", "billing", "shipping"} {
		f.consume(f.binder, config(group), nil).expectNoMore()
	}
}

// restart is for a test that has connected no other binder.
func (f *fixture) restart() {
	f.Helper()
	f.must(f.binder.Close(f.Context()))
	f.broker.Restart()
	f.binder = f.connect()
}

// require ends a test that the binder cannot take. That it refuses is tested apart.
func (f *fixture) require(needs binder.Capabilities) {
	if err := f.binder.Capabilities().Require(needs); err != nil {
		f.Skip(err)
	}
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) producer(name string) binder.Producer {
	f.Helper()
	p, err := f.binder.BindProducer(f.Context(), binder.ProducerConfig{Destination: name})
	f.must(err)
	return p
}

func (f *fixture) publish(bodies ...string) {
	f.Helper()
	p := f.producer(destination)
	for _, body := range bodies {
		f.must(p.Publish(f.Context(), &binder.Message{Body: []byte(body)}))
	}
}

// publishKeyed gives each message the key that precedes a colon in its body.
func (f *fixture) publishKeyed(bodies ...string) {
	f.Helper()
	messages := make([]binder.Message, len(bodies))
	for i, body := range bodies {
		key, _, _ := strings.Cut(body, ":")
		messages[i] = binder.Message{Key: key, Body: []byte(body)}
	}
	f.must(errors.Join(f.producer(destination).PublishAll(f.Context(), messages)...))
}

// config describes a consumer that handles one message at a time.
func config(group string) binder.ConsumerConfig {
	return binder.ConsumerConfig{Destination: destination, Group: group, Backoff: binder.Backoff{Initial: 50 * time.Millisecond}}
}

// An inbox is a consumer that records each delivery as its handler starts.
type inbox struct {
	binder.Consumer
	f   *fixture
	got chan binder.Delivery
}

// consume binds an inbox. A nil handler acknowledges everything.
func (f *fixture) consume(b binder.Binder, c binder.ConsumerConfig, handler binder.Handler) *inbox {
	f.Helper()
	in := &inbox{f: f, got: make(chan binder.Delivery, 4096)}
	var err error
	in.Consumer, err = b.BindConsumer(f.Context(), c, func(ctx context.Context, d *binder.Delivery) error {
		kept := *d
		kept.Headers = nil
		for _, h := range d.Headers {
			if !slices.Contains(f.subject.AddedHeaders, h.Name) {
				kept.Headers = append(kept.Headers, h)
			}
		}
		kept.Body = append([]byte(nil), d.Body...)
		select {
		case in.got <- kept:
		case <-ctx.Done():
		}
		if handler == nil {
			return nil
		}
		return handler(ctx, d)
	})
	f.must(err)
	return in
}

func (in *inbox) next() binder.Delivery {
	in.f.Helper()
	return receive(in.f, in.got)
}

// expect checks that the next deliveries are these, in any order.
func (in *inbox) expect(bodies ...string) {
	in.f.Helper()
	missing := make(map[string]bool)
	for _, body := range bodies {
		missing[body] = true
	}
	for range bodies {
		body := string(in.next().Body)
		if !missing[body] {
			in.f.Fatalf("got %q while waiting for %v", body, missing)
		}
		delete(missing, body)
	}
}

// expectAttempt checks the next delivery.
func (in *inbox) expectAttempt(body string, attempt int) binder.Delivery {
	in.f.Helper()
	d := in.next()
	if string(d.Body) != body || d.Attempt != attempt {
		in.f.Fatalf("got attempt %d of %q, want attempt %d of %q", d.Attempt, d.Body, attempt, body)
	}
	return d
}

// expectNoMore closes the inbox, and checks that nothing else reached it.
func (in *inbox) expectNoMore() {
	in.f.Helper()
	in.f.must(in.Close(in.f.Context()))
	if len(in.got) > 0 {
		in.f.Fatalf("unexpected delivery of %q", in.next().Body)
	}
}

func receive[T any](f *fixture, c <-chan T) T {
	f.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(patience + 2*f.subject.Lease):
		f.Fatal("timed out")
		panic("unreachable")
	}
}

// outlastLease lets every lease that is not renewed run out.
func (f *fixture) outlastLease() { <-time.After(3 * f.subject.Lease) }

// A gate holds handlers until it is closed.
type gate chan struct{}

func (g gate) hold(ctx context.Context, _ *binder.Delivery) error {
	select {
	case <-g:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
