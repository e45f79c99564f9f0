package stream_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"example.com/tribus/binder"
	"example.com/tribus/stream"
)

var errDeclined = errors.New("declined")

func TestFailureBacksOffAndEndsAsADeadLetter(t *testing.T) {
	withRig(t, func(r *rig) {
		orders, in, dead := stream.NewProducer[Order]("orders", stream.Ordered, stream.Tagged), newInbox[Order](), newInbox[Order]()
		r.start(bindings("maxAttempts: 4, deadLetter: dead, backoff: {initial: 2s, max: 5s}"),
			orders, stream.Consumer("billing", in.failWith(errDeclined)), stream.Consumer("dead", dead.accept))
		r.must(orders.Send(r.Context(), Order{ID: "o1"}, stream.Key("k"), stream.Tag("vip"), stream.Set(stream.DeadLetterGroup, "earlier")))

		last := in.next(r).at
		for _, want := range []time.Duration{2 * time.Second, 4 * time.Second, 5 * time.Second} {
			at := in.next(r).at
			expectEqual(r, at.Sub(last).Round(time.Second), want)
			last = at
		}
		letter := dead.next(r)
		expectEqual(r, fmt.Sprint(letter.value.ID, " ", letter.message.Key, letter.message.Headers), "o1 k[{TAGS vip} {Tribus-Dead-Letter-Topic orders} "+
			"{Tribus-Dead-Letter-Group billing} {Tribus-Dead-Letter-Attempts 4} {Tribus-Dead-Letter-Reason declined}]")
		in.expectNone(r)
	})
}

func TestAttemptsBeforeADeadLetter(t *testing.T) {
	for name, c := range map[string]struct {
		body, attempts, reason string
		handle                 func(context.Context, Order) error
	}{
		"permanent": {"{}", "1", "wrapped: declined", func(context.Context, Order) error { return fmt.Errorf("wrapped: %w", stream.Permanent(errDeclined)) }},
		"panic":     {"{}", "10", "panic: bug", func(context.Context, Order) error { panic("bug") }},
		"bad body":  {"{", "1", "cannot convert the body: unexpected end of JSON input", nil},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				dead := newInbox[string]()
				r.start(bindings("deadLetter: dead"), stream.Consumer("billing", c.handle), stream.Consumer("dead", dead.accept))
				r.publish(binder.Message{Body: []byte(c.body)})
				letter := dead.next(r)
				expectEqual(r, letter.value, c.body)
				expectEqual(r, letter.message.Header(stream.DeadLetterAttempts), c.attempts)
				expectEqual(r, letter.message.Header(stream.DeadLetterReason), c.reason)
			})
		})
	}
}

func TestWithoutDeadLettersNothingIsGivenUp(t *testing.T) {
	withRig(t, func(r *rig) {
		in := newInbox[string]()
		r.start(bindings(""), stream.Consumer("billing", in.failWith(stream.Permanent(stream.RetryAfter(7*time.Minute, errDeclined)))))
		r.publish(binder.Message{})
		first := in.next(r).at
		for attempt := 2; attempt <= 20; attempt++ {
			c := in.next(r)
			expectEqual(r, c.message.Attempt, attempt)
			expectEqual(r, c.at.Sub(first).Round(time.Minute), time.Duration(attempt-1)*7*time.Minute)
		}
	})
}

// A refusingBinder cannot publish while refusing is open.
type refusingBinder struct {
	binder.Binder
	refusing chan struct{}
}

type refusingProducer struct {
	binder.Producer
	refusing chan struct{}
}

func (b refusingBinder) BindProducer(ctx context.Context, c binder.ProducerConfig) (binder.Producer, error) {
	p, err := b.Binder.BindProducer(ctx, c)
	return refusingProducer{p, b.refusing}, err
}

func (p refusingProducer) Publish(ctx context.Context, m *binder.Message) error {
	select {
	case <-p.refusing:
		return p.Producer.Publish(ctx, m)
	default:
		return errors.New("the disk is full")
	}
}

func TestMessageStaysUntilItsResultOrDeadLetterIsStored(t *testing.T) {
	withRig(t, func(r *rig) {
		r.publish(binder.Message{Body: []byte("kept")})
		refusing, in := make(chan struct{}), newInbox[string]()
		r.binder = refusingBinder{r.binder, refusing}
		r.start(relay, slowRelay(0), stream.Consumer("end", in.accept), stream.Consumer("dead", in.accept))
		in.expectNone(r)
		close(refusing)
		expectEqual(r, in.next(r).value, "kept")
		in.expectNone(r)
	})
}

func TestTagsFilter(t *testing.T) {
	withRig(t, func(r *rig) {
		orders, in := stream.NewProducer[int]("orders", stream.Tagged), newInbox[int]()
		r.start(bindings("tags: [vip, staff]"), orders, stream.Consumer("billing", in.accept))
		for i, h := range []stream.Header{stream.Tag("VIP"), stream.Tag("vip"), {}, stream.Tag("staff")} {
			r.must(orders.Send(r.Context(), i, h))
		}
		expectEqual(r, in.next(r).value, 1)
		expectEqual(r, in.next(r).message.Tag(), "staff")
		in.expectNone(r)
	})
}

func TestKeysStayInOrderWhileOthersRunAtOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		var mu sync.Mutex
		handled := make(map[string][]int)
		orders, done := stream.NewProducer[int]("orders", stream.Ordered), newInbox[int]()
		r.start(bindings("ordered: true, concurrency: 4"), orders, stream.Consumer("billing", func(ctx context.Context, step int) error {
			m := stream.Received(ctx)
			if step == 1 && m.Attempt == 1 {
				return errDeclined
			}
			<-time.After(time.Duration(3-step) * time.Minute)
			mu.Lock()
			defer mu.Unlock()
			handled[m.Key] = append(handled[m.Key], step)
			return done.accept(ctx, step)
		}))
		start := time.Now()
		for i := range 12 {
			r.must(orders.Send(r.Context(), i/4, stream.Key(fmt.Sprint(i%4))))
		}
		for range 12 {
			done.next(r)
		}
		expectEqual(r, fmt.Sprint(handled), "map[0:[0 1 2] 1:[0 1 2] 2:[0 1 2] 3:[0 1 2]]")
		expectEqual(r, time.Since(start).Round(time.Minute), 6*time.Minute)
	})
}

func TestFunctionPassesOnKeyAndTrace(t *testing.T) {
	const traceID = "4bf92f3577b34da6a3ce929d0e0e4736"
	withRig(t, func(r *rig) {
		seen := make(chan string, 8)
		r.start(relay,
			stream.Function("relay", func(_ context.Context, n int) (int, error) {
				if n == 0 {
					return 0, stream.ErrSkip
				}
				return 2 * n, nil
			}),
			stream.Consumer("end", func(ctx context.Context, n int) error {
				seen <- fmt.Sprintln(n, stream.Received(ctx).Key, trace.SpanContextFromContext(ctx).TraceID(), baggage.FromContext(ctx))
				return nil
			}))
		orders := stream.NewProducer[int]("orders", stream.Ordered)
		r.start(bindings(""), orders)
		request := propagation.MapCarrier{"traceparent": "00-" + traceID + "-00f067aa0ba902b7-01", "baggage": "shop=eu"}
		ctx := propagation.Baggage{}.Extract(propagation.TraceContext{}.Extract(r.Context(), request), request)
		r.must(orders.Send(ctx, 0))
		r.must(orders.Send(ctx, 21, stream.Key("k")))
		expectEqual(r, <-seen, "42 k "+traceID+" shop=eu\n")
	})
}

func TestMiddlewareWrapsInOrder(t *testing.T) {
	withRig(t, func(r *rig) {
		in := newInbox[string]()
		adding := func(text string) stream.Middleware {
			return func(next stream.Handler) stream.Handler {
				return func(ctx context.Context, m *stream.Message) error {
					m.Body = slices.Concat(m.Body, []byte(text))
					return next(ctx, m)
				}
			}
		}
		r.start(bindings(""), stream.Use(adding("1"), adding("2")), stream.Consumer("billing", in.accept), stream.Use(adding("3")))
		r.publish(binder.Message{Body: []byte("0")})
		expectEqual(r, in.next(r).value, "0123")
	})
}
