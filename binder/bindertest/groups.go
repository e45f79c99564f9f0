package bindertest

import (
	"context"
	"time"

	"example.com/tribus/binder"
)

func eachGroupStartsAtTheFirstMessage(f *fixture) {
	f.publish("a", "b")
	ids := make(map[string]string)
	for _, group := range []string{"billing", "shipping"} {
		in := f.consume(f.binder, config(group), nil)
		first, second := in.next(), in.next()
		if bodies := string(first.Body) + string(second.Body); bodies != "ab" && bodies != "ba" {
			f.Errorf("%s got %q and %q", group, first.Body, second.Body)
		}
		ids[first.ID], ids[second.ID] = string(first.Body), string(second.Body)
	}
	if len(ids) != 2 && !f.subject.UnstableIDs {
		f.Fatalf("two messages have the ids %v", ids)
	}
}

func consumersOfAGroupShare(f *fixture) {
	release := make(gate)
	first := f.consume(f.binder, config("g"), release.hold)
	second := f.consume(f.rival(), config("g"), release.hold)
	bodies := numbered("m", 100)
	f.publish(bodies...)

	// Neither can finish a message yet, so each must be given one.
	all := &inbox{f: f, got: make(chan binder.Delivery, len(bodies))}
	all.got <- first.next()
	all.got <- second.next()
	close(release)
	for len(all.got) < len(bodies) {
		select {
		case d := <-first.got:
			all.got <- d
		case d := <-second.got:
			all.got <- d
		case <-time.After(patience):
			f.Fatalf("only %d messages arrived", len(all.got))
		}
	}
	all.expect(bodies...)
	first.expectNoMore()
	second.expectNoMore()
}

func groupKeepsItsBacklog(f *fixture) {
	in := f.consume(f.binder, config("g"), nil)
	f.publish("before")
	in.expect("before")
	in.expectNoMore()

	f.publish("while away")
	in = f.consume(f.connect(), config("g"), nil)
	in.expect("while away")
	f.outlastLease()
	in.expectNoMore()
}

func slowHandlerIsNotDoubled(f *fixture) {
	c := config("g")
	c.Concurrency = 2
	release := make(gate)
	slow := f.consume(f.binder, c, release.hold)
	f.publish("slow")
	slow.expect("slow")

	rival := f.consume(f.rival(), c, nil)
	f.outlastLease()
	close(release)
	slow.expectNoMore()
	rival.expectNoMore()
}

func concurrencyIsBounded(f *fixture) {
	c := config("g")
	c.Concurrency = 3
	f.publish(numbered("m", 10)...)
	release := make(gate)
	in := f.consume(f.binder, c, release.hold)
	for range c.Concurrency {
		in.next()
	}
	for range 10 - c.Concurrency {
		f.publish("a round trip, in which one handler too many could start")
		if len(in.got) > 0 {
			f.Fatalf("more than %d handlers run at once", c.Concurrency)
		}
		release <- struct{}{}
		in.next()
	}
}

func groupKeepsItsPlaceAcrossARestart(f *fixture) {
	in := f.consume(f.binder, config("g"), nil)
	f.publish("done")
	in.expect("done")
	in.expectNoMore()
	f.publish("waiting")
	f.restart()

	in = f.consume(f.binder, config("g"), nil)
	in.expect("waiting")
	f.outlastLease()
	in.expectNoMore()
}

func gatheredMessagesHaveTheirOwnOutcomes(f *fixture) {
	c := config("g")
	c.Concurrency = 3
	f.publish("a", "bad", "b")
	sizes := make(chan int, 3)
	in := f.consume(f.binder, c, binder.Gather(3, f.subject.Lease, nil, func(_ context.Context, batch []*binder.Delivery, outcomes []error) {
		sizes <- len(batch)
		for i, d := range batch {
			if string(d.Body) == "bad" && d.Attempt == 1 {
				outcomes[i] = errHandler
			}
		}
	}))
	in.expect("a", "bad", "b")
	in.expectAttempt("bad", 2)
	if full, rest := receive(f, sizes), receive(f, sizes); full != 3 || rest != 1 {
		f.Errorf("the batches had %d and %d messages", full, rest)
	}
	in.expectNoMore()
}
