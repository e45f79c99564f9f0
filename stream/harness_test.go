package stream_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/binder/embedded"
	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/stream"
)

// A rig is a real broker in fake time.
type rig struct {
	*testing.T
	binder binder.Binder
}

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		b := embedded.New(brokertest.New(t), nil)
		t.Cleanup(func() { _ = b.Close(t.Context()) })
		test(&rig{t, b})
	})
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) tryStart(yaml string, parts ...stream.Part) (*stream.App, error) {
	r.Helper()
	config, err := stream.Parse("test.yaml", []byte(yaml))
	r.must(err)
	app, err := stream.Start(r.Context(), config, append(parts, stream.WithBinder(r.binder), stream.WithLogger(slog.New(slog.DiscardHandler)))...)
	if err == nil {
		r.Cleanup(func() { _ = app.Wait() })
	}
	return app, err
}

func (r *rig) start(yaml string, parts ...stream.Part) *stream.App {
	r.Helper()
	app, err := r.tryStart(yaml, parts...)
	r.must(err)
	return app
}

// publish sends a message to "orders" as some other program would.
func (r *rig) publish(m binder.Message) {
	r.Helper()
	p, err := r.binder.BindProducer(r.Context(), binder.ProducerConfig{Destination: "orders"})
	r.must(err)
	r.must(p.Publish(r.Context(), &m))
}

// bindings has the producer "orders" and the consumers "billing", with these extra
// settings, and "dead".
func bindings(settings string) string {
	return `
producers:
  orders: {destination: orders}
consumers:
  billing: {destination: orders, group: billing, ` + settings + `}
  dead: {destination: dead, group: postmortem}
`
}

// A call is one run of a handler.
type call[T any] struct {
	value   T
	message stream.Message
	at      time.Time
}

type inbox[T any] chan call[T]

func newInbox[T any]() inbox[T] { return make(inbox[T], 1024) }

func (in inbox[T]) accept(ctx context.Context, value T) error {
	m := *stream.Received(ctx)
	m.Body, m.Headers = append([]byte(nil), m.Body...), append([]binder.Header(nil), m.Headers...)
	in <- call[T]{value, m, time.Now()}
	return nil
}

func (in inbox[T]) failWith(err error) func(context.Context, T) error {
	return func(ctx context.Context, value T) error {
		_ = in.accept(ctx, value)
		return err
	}
}

func (in inbox[T]) next(r *rig) *call[T] {
	r.Helper()
	select {
	case c := <-in:
		return &c
	case <-time.After(time.Hour):
		r.Fatal("no message came")
		return nil
	}
}

func (in inbox[T]) expectNone(r *rig) {
	r.Helper()
	select {
	case c := <-in:
		r.Fatalf("unexpected attempt %d of %v", c.message.Attempt, c.value)
	case <-time.After(10 * time.Minute):
	}
}

func expectEqual[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func expectError(t testing.TB, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got the error %v, want one with %q", err, text)
		}
	}
}
