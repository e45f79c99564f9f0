package embedded

import (
	"bytes"
	"context"
	"sync"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/checkback"
)

const (
	// One producer runs this many check-backs at once, while that many more wait. Any
	// others are put off.
	maxChecks        = 8
	maxWaitingChecks = 1024
	// A transaction with this many questions behind it is logged as stuck.
	stuckAfterChecks = 15
)

// checkBackoff spaces the questions about one transaction. They never end, since only
// its producers can know whether it committed.
var checkBackoff = binder.Backoff{Initial: firstCheck, Max: 5 * time.Minute}

// A checker puts the broker's questions to one producer.
type checker struct {
	*transactions
	check     binder.CheckBack
	questions chan question
}

type question struct {
	topic   *broker.Topic
	held    broker.Seq
	id      string
	attempt int
}

func newChecker(x *transactions, check binder.CheckBack) *checker {
	return &checker{x, check, make(chan question, maxWaitingChecks)}
}

func (c *checker) run(taking, handling context.Context) {
	defer checkback.Join(c.producer.binder.broker, checkback.Party{AnswersFor: c.answersFor, Ask: c.ask})()
	var workers sync.WaitGroup
	for range maxChecks {
		workers.Go(func() {
			for taking.Err() == nil {
				select {
				case q := <-c.questions:
					c.answer(handling, q)
				case <-taking.Done():
				}
			}
		})
	}
	workers.Wait()
}

func (c *checker) answersFor(h *broker.Held) bool {
	t, _, found := cutTicket(h)
	return found && t.group == c.group && bytes.Equal(h.Subject, c.producer.destination.subject)
}

func (c *checker) ask(topic *broker.Topic, h *broker.Held, asks int, _ *broker.Batch) (wait time.Duration, asked bool) {
	t, _, _ := cutTicket(h)
	if _, isBusy := busy.Load(t.id); isBusy {
		return firstCheck, false
	}
	select {
	case c.questions <- question{topic, h.Seq, t.id, asks + 1}:
		return checkBackoff.Delay(asks + 1), true
	default:
		return time.Second, false
	}
}

func (c *checker) answer(ctx context.Context, q question) {
	// The verdict of one that has just ended elsewhere must be seen here, or it is asked about again.
	if b := c.producer.binder.broker; busyElsewhere(ctx, b, q.id) || b.Refresh(q.topic) != nil {
		return
	}
	if _, isBusy := busy.LoadOrStore(q.id, nil); isBusy {
		return
	}
	defer busy.Delete(q.id)
	d := binder.Delivery{Destination: c.producer.destination.name, ID: q.id, Attempt: q.attempt}
	if q.topic.GetHeld(q.held, func(h *broker.Held) {
		_, m, _ := cutTicket(h)
		readHeaders(&d.Message, &m)
		d.Time, d.Body = time.Unix(0, h.Time), bytes.Clone(m.Body)
	}) != nil {
		return // It has been decided meanwhile, or is asked about again.
	}
	stored := d.Time
	verdict := c.check(ctx, &d)
	if verdict == binder.Unknown && q.attempt >= stuckAfterChecks {
		c.logger.Warn("no producer gives a verdict on a transaction; asking until one does",
			"topic", c.producer.destination.name, "group", c.group, "since", stored)
	}
	c.decide(q.topic, q.held, verdict)
}
