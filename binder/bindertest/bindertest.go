// Package bindertest checks that a binder keeps the promises of package binder.
package bindertest

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/binder"
)

// patience is how long a test waits for something that must happen.
const patience = 30 * time.Second

// A Subject is a binder under test.
type Subject struct {
	// Start gives a test an empty broker of its own, and returns a function that
	// connects one more binder to it. The suite closes the binders.
	Start func(t *testing.T) (connect func() binder.Binder)
	// Lease is how long the broker waits to hear of a message before it delivers
	// it again. The suite runs a handler for three times as long.
	Lease time.Duration
	// FakeTime runs each test under testing/synctest, for a broker that lives in
	// the process and uses no sockets.
	FakeTime bool
}

// Run runs the suite.
func Run(t *testing.T, subject Subject) {
	for _, c := range cases {
		run := func(t *testing.T) {
			f := &fixture{T: t, lease: subject.Lease, open: subject.Start(t)}
			f.binder = f.connect()
			c.run(f)
		}
		t.Run(c.name, func(t *testing.T) {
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
	binder binder.Binder
	open   func() binder.Binder
	lease  time.Duration
}

const destination = "orders"

func (f *fixture) connect() binder.Binder {
	b := f.open()
	f.Cleanup(func() {
		// Already cancelled, so that a failed test's handlers are not waited for.
		_ = b.Close(f.Context())
	})
	return b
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
		kept.Headers = append([]binder.Header(nil), d.Headers...)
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
	case <-time.After(patience + f.lease):
		f.Fatal("timed out")
		panic("unreachable")
	}
}

// outlastLease lets every lease that is not renewed run out.
func (f *fixture) outlastLease() { <-time.After(3 * f.lease) }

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
