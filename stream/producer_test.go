package stream_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"example.com/tribus/stream"
)

func TestHeadersMustBeDeclared(t *testing.T) {
	withRig(t, func(r *rig) {
		orders, in := stream.NewProducer[int]("orders"), newInbox[int]()
		r.start(bindings(""), orders, stream.Consumer("billing", in.accept))
		for want, h := range map[string]stream.Header{
			"stream.Ordered": stream.Key("k"), "stream.Delayed": stream.Delay(time.Second), "stream.Tagged": stream.Tag("t"),
			"WithCheckBack": stream.Transaction(func(context.Context) error { return nil }),
		} {
			expectError(r, orders.Send(r.Context(), 1, h), `producer "orders"`, want)
		}
		in.expectNone(r)
	})
}

func TestDelay(t *testing.T) {
	withRig(t, func(r *rig) {
		orders, in, start := stream.NewProducer[time.Duration]("orders", stream.Delayed), newInbox[time.Duration](), time.Now()
		r.start(bindings(""), orders, stream.Consumer("billing", in.accept))
		r.must(orders.Send(r.Context(), 30*time.Minute, stream.Delay(30*time.Minute)))
		r.must(orders.Send(r.Context(), time.Minute, stream.At(start.Add(time.Minute))))
		r.must(orders.Send(r.Context(), 0, stream.Delay(-time.Hour)))
		for range 3 {
			c := in.next(r)
			expectEqual(r, c.at.Sub(start).Round(time.Second), c.value)
		}
	})
}

func TestMessageIsSentIfAndOnlyIfItsTransactionCommits(t *testing.T) {
	withRig(t, func(r *rig) {
		payments := stream.NewProducer[string]("payments").WithCheckBack(func(ctx context.Context, id string) (bool, error) {
			switch stream.Received(ctx).Attempt {
			case 1:
				return true, errors.New("the database is away")
			case 2:
				panic("bug")
			}
			return id == "committed, though it failed", nil
		})
		in := newInbox[string]()
		r.start(`
producers: {payments: {destination: payments, group: ledgers}}
consumers: {cashier: {destination: payments, group: cashiers}}`, payments, stream.Consumer("cashier", in.accept))

		for _, id := range []string{"rolled back", "committed, though it failed"} {
			expectEqual(r, payments.Send(r.Context(), id, stream.Transaction(func(context.Context) error { return errDeclined })), errDeclined)
		}
		r.must(payments.Send(r.Context(), "committed", stream.Transaction(func(context.Context) error { return nil })))
		expectEqual(r, in.next(r).value, "committed")
		expectEqual(r, in.next(r).value, "committed, though it failed")
		in.expectNone(r)
	})
}
