package memory_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/binder/bindertest"
	"example.com/tribus/binder/memory"
)

type noBroker struct{}

func (noBroker) Connect() binder.Binder { return memory.New(nil) }
func (noBroker) Restart()               {}

func TestConformance(t *testing.T) {
	bindertest.Run(t, bindertest.Subject{
		Start: func(*testing.T) bindertest.Broker { return noBroker{} },
		Lease: time.Second, FakeTime: true, Unstored: true,
	})
}

type rig struct {
	*testing.T
	binder *memory.Binder
}

func newRig(t *testing.T) rig {
	b := memory.New(nil)
	t.Cleanup(func() { _ = b.Close(t.Context()) })
	return rig{t, b}
}

func (r rig) publish(ctx context.Context, destination string) error {
	p, err := r.binder.BindProducer(ctx, binder.ProducerConfig{Destination: destination})
	if err != nil {
		return err
	}
	return p.Publish(ctx, &binder.Message{})
}

// publishEach returns once the consumers have done all they can.
func (r rig) publishEach(destinations ...string) {
	r.Helper()
	for _, destination := range destinations {
		if err := r.publish(r.Context(), destination); err != nil {
			r.Fatal(err)
		}
	}
	synctest.Wait()
}

func (r rig) bind(pattern string, handler binder.Handler) binder.Consumer {
	r.Helper()
	c, err := r.binder.BindConsumer(r.Context(), binder.ConsumerConfig{Destination: pattern, Group: "g"}, handler)
	if err != nil {
		r.Fatal(err)
	}
	return c
}

// record binds a consumer that notes where each message was published, and returns outcome.
func (r rig) record(pattern string, outcome error) *[]string {
	var got []string
	r.bind(pattern, func(_ context.Context, d *binder.Delivery) error {
		got = append(got, d.Destination)
		return outcome
	})
	return &got
}

func (r rig) expect(got *[]string, want ...string) {
	r.Helper()
	if !slices.Equal(*got, want) {
		r.Errorf("got %q, want %q", *got, want)
	}
}

func TestOnlyAFinalStarIsAWildcard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		all, prefixed, inner := r.record("*", nil), r.record("a*", nil), r.record("a*c", nil)
		r.publishEach("a", "abc", "a/b.c", "a*c", "b")
		r.expect(all, "a", "abc", "a/b.c", "a*c", "b")
		r.expect(prefixed, "abc", "a/b.c", "a*c")
		r.expect(inner, "a*c")
	})
}

func TestEveryBoundConsumerOfOneBinderGetsACopy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.publishEach("too early")
		first, second, stranger := r.record("*", nil), r.record("*", nil), newRig(t).record("*", nil)
		r.publishEach("a")
		r.expect(first, "a")
		r.expect(second, "a")
		r.expect(stranger)
	})
}

func TestFailedMessageIsNotKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		got := r.record("*", errors.New("failed"))
		r.publishEach("a", "b")
		time.Sleep(time.Hour)
		synctest.Wait()
		r.expect(got, "a", "b")
	})
}

func TestPublishWaitsForAConsumerThatIsFarBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		stuck := r.bind("a", func(ctx context.Context, _ *binder.Delivery) error {
			<-ctx.Done()
			return ctx.Err()
		})
		r.publishEach(slices.Repeat([]string{"a"}, 1+1024)...)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := r.publish(ctx, "a"); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("one message too many gave %v", err)
		}

		published := make(chan error)
		go func() { published <- r.publish(t.Context(), "a") }()
		synctest.Wait()
		_ = stuck.Close(ctx) // Its error is ctx's.
		if err := <-published; err != nil {
			t.Fatalf("once the consumer had gone: %v", err)
		}
	})
}
