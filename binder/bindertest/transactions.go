package bindertest

import (
	"context"
	"reflect"

	"example.com/tribus/binder"
)

// transactions ends a test that the binder cannot take.
func (f *fixture) transactions(group string, check binder.CheckBack) binder.TransactionProducer {
	f.Helper()
	f.require(binder.Transactions)
	transactor, ok := f.binder.(binder.Transactor)
	if !ok {
		f.Fatalf("%T reports transactions, but is no binder.Transactor", f.binder)
	}
	p, err := transactor.BindTransactions(f.Context(), binder.TransactionConfig{Destination: destination, Group: group}, check)
	f.must(err)
	return p
}

func (f *fixture) publishWith(p binder.TransactionProducer, body string, v binder.Verdict) {
	f.Helper()
	f.must(p.PublishIf(f.Context(), &binder.Message{Body: []byte(body)}, func(context.Context) binder.Verdict { return v }))
}

func neverKnows(context.Context, *binder.Delivery) binder.Verdict { return binder.Unknown }

func verdictDecidesATransaction(f *fixture) {
	p := f.transactions("ledgers", neverKnows)
	in := f.consume(f.binder, config("g"), nil)
	f.publishWith(p, "rolled back", binder.Rollback)
	f.publishWith(p, "undecided", binder.Unknown)

	sent := binder.Message{Key: "k", ContentType: "text/plain", Headers: []binder.Header{{Name: "a", Value: "b"}}, Body: []byte("committed")}
	f.must(p.PublishIf(f.Context(), &sent, func(context.Context) binder.Verdict {
		f.publish("meanwhile")
		in.expect("meanwhile")
		return binder.Commit
	}))
	if got := in.next(); !reflect.DeepEqual(got.Message, sent) {
		f.Errorf("got %+v, want %+v", got.Message, sent)
	}
	f.outlastLease()
	in.expectNoMore()

	ended, cancel := context.WithCancel(f.Context())
	cancel()
	if p.PublishIf(ended, &sent, func(context.Context) binder.Verdict {
		f.Error("a transaction ran though its context had ended")
		return binder.Rollback
	}) == nil {
		f.Error("PublishIf ignored the end of its context")
	}
}

func groupAnswersForAProducerThatIsGone(f *fixture) {
	gone := f.transactions("ledgers", neverKnows)
	f.publishWith(gone, "failed", binder.Unknown)
	f.publishWith(gone, "succeeded", binder.Unknown)
	f.restart()

	f.transactions("strangers", func(_ context.Context, d *binder.Delivery) binder.Verdict {
		f.Errorf("another group was asked about %q", d.Body)
		return binder.Unknown
	})
	failed := make(chan struct{}, 64)
	f.transactions("ledgers", func(_ context.Context, d *binder.Delivery) binder.Verdict {
		if string(d.Body) == "succeeded" {
			return binder.Commit
		}
		failed <- struct{}{}
		return binder.Rollback
	})
	in := f.consume(f.binder, config("g"), nil)
	in.expect("succeeded")
	receive(f, failed)
	f.outlastLease()
	in.expectNoMore()
}
