package bindertest

import (
	"context"
	"fmt"
	"time"

	"example.com/tribus/binder"
)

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
	in := f.consume(f.binder, patientConfig("g"), func(_ context.Context, d *binder.Delivery) error {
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

// failOnce returns a handler that returns err the first time, and nil after.
func failOnce(err error) binder.Handler {
	errs := make(chan error, 1)
	errs <- err
	close(errs)
	return func(context.Context, *binder.Delivery) error { return <-errs }
}

// patientConfig has a backoff that no test waits out.
func patientConfig(group string) binder.ConsumerConfig {
	c := config(group)
	c.Backoff = binder.Backoff{Initial: time.Hour, Max: time.Hour}
	return c
}

func handlerChoosesItsDelay(f *fixture) {
	// Longer than a lease, which must not cut it short.
	delay := 2 * f.subject.Lease
	in := f.consume(f.binder, patientConfig("g"), failOnce(fmt.Errorf("wrapped: %w", binder.RetryAfter(delay, errHandler))))
	start := time.Now()
	f.publish("later")
	in.expectAttempt("later", 1)
	in.expectAttempt("later", 2)
	if waited := time.Since(start); waited < delay*9/10 {
		f.Errorf("it was retried after %v, want %v", waited, delay)
	}
	in.expectNoMore()
}

func handingBackCostsNoAttempt(f *fixture) {
	in := f.consume(f.binder, patientConfig("g"), failOnce(fmt.Errorf("wrapped: %w", binder.ErrHandedBack)))
	f.publish("untried")
	in.expectAttempt("untried", 1)
	if f.subject.CountsHandBacks {
		in.expectAttempt("untried", 2)
	} else {
		in.expectAttempt("untried", 1)
	}
	in.expectNoMore()
}

func attemptsAreCountedAcrossRestarts(f *fixture) {
	f.publish("poison")
	ids := make(map[string]bool)
	for attempt := 1; attempt <= 3; attempt++ {
		in := f.consume(f.binder, config("g"), failOnce(binder.RetryAfter(f.subject.Lease, errHandler)))
		ids[in.expectAttempt("poison", attempt).ID] = true
		f.restart()
	}
	if len(ids) != 1 {
		f.Errorf("one message has the ids %v", ids)
	}
}
