package remote

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"example.com/tribus/binder"
)

func (c *client) transactions(answer binder.CheckBack) binder.TransactionProducer {
	c.t.Helper()
	p, err := c.BindTransactions(c.t.Context(), binder.TransactionConfig{Destination: "orders", Group: "ledgers"}, answer)
	check(c.t, err)
	return p
}

func says(v binder.Verdict) binder.CheckBack {
	return func(context.Context, *binder.Delivery) binder.Verdict { return v }
}

func local(v binder.Verdict) func(context.Context) binder.Verdict {
	return func(context.Context) binder.Verdict { return v }
}

var payment = &binder.Message{Body: []byte("payment")}

// A check-back would find no trace of the transaction yet, and discard its message.
func TestNobodyIsAskedAboutASlowTransaction(t *testing.T) {
	withNode(t, func(n *node) {
		n.newClient().transactions(says(binder.Rollback))
		c := n.newClient()
		calls := c.consume()
		check(n.T, c.transactions(says(binder.Rollback)).PublishIf(n.Context(), payment, func(context.Context) binder.Verdict {
			n.expectNone(calls)
			return binder.Commit
		}))
		n.expect(calls, time.Second, "payment", 1).verdict <- nil
	})
}

func TestLostVerdictIsMadeUpFor(t *testing.T) {
	withNode(t, func(n *node) {
		c := n.newClient()
		check(n.T, c.transactions(says(binder.Commit)).PublishIf(n.Context(), payment, func(ctx context.Context) binder.Verdict {
			n.Restart()
			<-ctx.Done()
			if cause := context.Cause(ctx); !errors.Is(cause, errLost) {
				n.Errorf("the transaction's context ended with %v", cause)
			}
			return binder.Commit
		}))
		calls := c.consume()
		n.expect(calls, time.Minute, "payment", 1).verdict <- nil
		n.expectNone(calls)
	})
}

func TestPanicLeavesATransactionToTheCheckBack(t *testing.T) {
	withNode(t, func(n *node) {
		c := n.newClient()
		calls := c.consume()
		func() {
			defer func() { _ = recover() }()
			_ = c.transactions(says(binder.Commit)).PublishIf(n.Context(), payment, func(context.Context) binder.Verdict { panic("bug") })
		}()
		n.expect(calls, time.Minute, "payment", 1).verdict <- nil
	})
}

func TestQuestionsGoOnUntilThereIsAVerdict(t *testing.T) {
	withNode(t, func(n *node) {
		c := n.newClient()
		calls := c.consume()
		p := c.transactions(func(_ context.Context, d *binder.Delivery) binder.Verdict {
			if d.Attempt < 40 || d.Key != "k" {
				return binder.Unknown
			}
			return binder.Commit
		})
		check(n.T, p.PublishIf(n.Context(), &binder.Message{Key: "k", Body: payment.Body}, local(binder.Unknown)))
		n.expectNone(calls)
		n.expect(calls, 4*time.Hour, "payment", 1).verdict <- nil
	})
}

func TestCommittedMessageKeepsItsDelay(t *testing.T) {
	for _, verdict := range []binder.Verdict{binder.Commit, binder.Unknown} {
		withNode(t, func(n *node) {
			c := n.newClient()
			calls := c.consume()
			delayed := &binder.Message{NotBefore: time.Now().Add(11 * time.Minute), Body: payment.Body}
			check(n.T, c.transactions(says(binder.Commit)).PublishIf(n.Context(), delayed, local(verdict)))
			n.expectNone(calls)
			got := n.expect(calls, 2*time.Minute, "payment", 1)
			if got.verdict <- nil; len(got.Headers) > 0 {
				n.Errorf("it came with %v", got.Headers)
			}
		})
	}
}

func TestShutdownLetsATransactionFinish(t *testing.T) {
	withNode(t, func(n *node) {
		stopped := make(chan error)
		check(n.T, n.newClient().transactions(says(binder.Rollback)).PublishIf(n.Context(), payment, func(context.Context) binder.Verdict {
			go func() { stopped <- n.shutdown(n.Context()) }()
			<-time.After(5 * time.Second)
			return binder.Commit
		}))
		check(n.T, <-stopped)
		n.Restart()
		n.expect(n.newClient().consume(), time.Second, "payment", 1).verdict <- nil
	})
}

func TestOpenTransactionsAreBounded(t *testing.T) {
	withNode(t, func(n *node) {
		p := n.newClient().transactions(says(binder.Rollback))
		opened, finish := make(chan struct{}), make(chan struct{})
		defer close(finish)
		for range maxTransactions {
			go func() {
				_ = p.PublishIf(n.Context(), payment, func(context.Context) binder.Verdict {
					opened <- struct{}{}
					<-finish
					return binder.Rollback
				})
			}()
		}
		for range maxTransactions {
			<-opened
		}
		if err := p.PublishIf(n.Context(), payment, local(binder.Commit)); err == nil || !strings.Contains(err.Error(), "4096 transactions open") {
			n.Errorf("one more gave %v", err)
		}
	})
}
