package bindertest

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"time"

	"example.com/tribus/binder"
)

func messageArrivesIntact(f *fixture) {
	sent := binder.Message{
		Key:         "customer 7",
		ContentType: "image/png",
		Headers:     []binder.Header{{Name: "colour", Value: "blå\r\n: x"}},
		Body:        bytes.Repeat([]byte{0, 0xff, '\r', '\n'}, 50_000),
	}
	if !f.binder.Capabilities().Has(binder.Headers) {
		sent = binder.Message{Body: sent.Body}
	}
	if f.binder.Capabilities().Has(binder.TTL) {
		sent.Expires = time.Now().Add(time.Hour).Truncate(time.Second)
	}
	in := f.consume(f.binder, config("g"), nil)
	lent := sent
	lent.Headers, lent.Body = slices.Clone(sent.Headers), slices.Clone(sent.Body)
	f.must(f.producer(destination).Publish(f.Context(), &lent))
	clear(lent.Headers)
	clear(lent.Body)
	got := in.next()
	if !got.Expires.Equal(sent.Expires) {
		f.Errorf("expires at %v, want %v", got.Expires, sent.Expires)
	}
	if got.Expires = sent.Expires; !reflect.DeepEqual(got.Message, sent) {
		f.Errorf("got key %q, type %q, headers %q and %d bytes", got.Key, got.ContentType, got.Headers, len(got.Body))
	}
	if got.ID == "" || got.Destination != destination || got.Attempt != 1 || time.Since(got.Time).Abs() > time.Hour {
		f.Errorf("got id %q of %q, attempt %d and time %v", got.ID, got.Destination, got.Attempt, got.Time)
	}

	f.publish("")
	if got := in.next(); !reflect.DeepEqual(got.Message, binder.Message{}) {
		f.Errorf("an empty message arrived as %+v", got.Message)
	}
}

func destinationsAreSeparate(f *fixture) {
	inboxes := make(map[string]*inbox)
	for _, name := range f.subject.Destinations() {
		inboxes[name] = f.consume(f.binder, binder.ConsumerConfig{Destination: name, Group: "g"}, nil)
	}
	for name := range inboxes {
		f.must(f.producer(name).Publish(f.Context(), &binder.Message{Body: []byte(name)}))
	}
	f.outlastLease()
	for name, in := range inboxes {
		in.expect(name)
		in.expectNoMore()
	}
}

func bulkKeepsItsOrder(f *fixture) {
	in := f.consume(f.binder, config("g"), nil)
	if errs := f.producer(destination).PublishAll(f.Context(), nil); errs != nil {
		f.Errorf("no messages gave %v", errs)
	}
	bodies := numbered("key:", 600)
	f.publishKeyed(bodies...)
	for _, body := range bodies {
		in.expectAttempt(body, 1)
	}
	in.expectNoMore()
}

func bulkReportsEachOutcome(f *fixture) {
	in := f.consume(f.binder, config("g"), nil)
	errs := f.producer(destination).PublishAll(f.Context(), []binder.Message{
		{Body: []byte("first")},
		{Body: []byte("no broker waits so long"), NotBefore: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)},
		{Body: []byte("last")},
	})
	if len(errs) != 3 || errs[0] != nil || errs[1] == nil || errs[2] != nil {
		f.Fatalf("got %v, want only the second to fail", errs)
	}
	in.expect("first", "last")
	in.expectNoMore()
}

func expiredMessageReachesItsHandler(f *fixture) {
	f.require(binder.TTL)
	in := f.consume(f.binder, config("g"), nil)
	f.must(f.producer(destination).Publish(f.Context(), &binder.Message{Expires: time.Now().Add(-time.Hour)}))
	if d := in.next(); !d.Expired(time.Now()) {
		f.Errorf("it expires at %v", d.Expires)
	}
}

func delayedMessageWaitsItsTime(f *fixture) {
	f.require(binder.Delay)
	due := time.Now().Add(f.subject.Lease)
	f.must(errors.Join(f.producer(destination).PublishAll(f.Context(), []binder.Message{
		{Key: "k", Body: []byte("delayed"), NotBefore: due},
		{Key: "k", Body: []byte("overdue"), NotBefore: time.Now().Add(-time.Hour)},
	})...))
	f.restart()

	in := f.consume(f.binder, config("g"), nil)
	in.expect("overdue")
	d := in.expectAttempt("delayed", 1)
	if early := time.Until(due); early > 0 || d.Key != "k" || !d.NotBefore.IsZero() {
		f.Errorf("it came %v early, as %+v", early, d.Message)
	}
}
