package bindertest

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"example.com/tribus/binder"
)

func ordered(c binder.ConsumerConfig) binder.ConsumerConfig {
	c.Ordered, c.Concurrency = true, 8
	return c
}

func keysStayInOrderThroughFailures(f *fixture) {
	f.require(binder.Order)
	const keys, each = 5, 20
	var (
		mu       sync.Mutex
		busy     = make(map[string]bool)
		finished = make(map[string][]string)
		done     = make(chan struct{}, keys*each)
	)
	handler := func(_ context.Context, d *binder.Delivery) error {
		mu.Lock()
		if busy[d.Key] {
			f.Errorf("%q overlaps another of its key", d.Body)
		}
		busy[d.Key] = true
		mu.Unlock()
		<-time.After(time.Millisecond)

		mu.Lock()
		defer mu.Unlock()
		if busy[d.Key] = false; d.Attempt == 1 && bytes.HasSuffix(d.Body, []byte("7")) {
			return binder.RetryAfter(5*time.Millisecond, errHandler)
		}
		finished[d.Key] = append(finished[d.Key], string(d.Body))
		done <- struct{}{}
		return nil
	}
	f.consume(f.binder, ordered(config("g")), handler)
	if !f.subject.Unstored {
		f.consume(f.rival(), ordered(config("g")), handler)
	}
	for i := range keys * each {
		f.publishKeyed(fmt.Sprintf("k%d:%d", i%keys, i/keys))
	}
	for range keys * each {
		receive(f, done)
	}
	for key, got := range finished {
		if !slices.Equal(got, numbered(key+":", each)) {
			f.Errorf("handled %v", got)
		}
	}
}

// failHeads fails the messages that end in 0.
func failHeads(_ context.Context, d *binder.Delivery) error {
	if bytes.HasSuffix(d.Body, []byte("0")) {
		return errHandler
	}
	return nil
}

func failureHoldsUpOnlyItsKey(f *fixture) {
	f.require(binder.Order)
	f.publishKeyed("a:0", "a:1", "b:1", ":0", ":1", "b:2")
	in := f.consume(f.binder, ordered(patientConfig("g")), failHeads)
	in.expect("a:0", "b:1", "b:2", ":0", ":1")
	f.restart()

	in = f.consume(f.binder, ordered(patientConfig("g")), failHeads)
	f.outlastLease()
	in.expectNoMore()
}

func groupKeepsItsPlaceWhenItsOrderChanges(f *fixture) {
	f.require(binder.Order)
	in := f.consume(f.binder, patientConfig("g"), failHeads)
	f.publishKeyed("a:0", "a:1")
	in.expect("a:0", "a:1")
	in.expectNoMore()

	f.publishKeyed("a:2", "b:1")
	in = f.consume(f.binder, ordered(patientConfig("g")), failHeads)
	in.expect("b:1")
	f.outlastLease()
	in.expectNoMore()

	in = f.consume(f.binder, patientConfig("g"), failHeads)
	in.expectAttempt("a:2", 1)
	f.outlastLease()
	in.expectNoMore()
}
