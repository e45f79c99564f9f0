package remote

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/binder/bindertest"
)

const promptly = 100 * time.Millisecond

func TestConformance(t *testing.T) {
	bindertest.Run(t, bindertest.Subject{
		Start: func(t *testing.T) bindertest.Broker { return newNode(t) },
		Lease: silenceLimit, FakeTime: true,
	})
}

func TestMessagesOfADeadClientAreHandedOnAtOnce(t *testing.T) {
	withNode(t, func(n *node) {
		dying, heir := n.newClient(), n.newClient()
		calls := dying.consume()
		heir.publish("order")
		n.expect(calls, promptly, "order", 1)
		inherited := heir.consume()

		dying.isolated.Store(true)
		dying.conn.Load().Close()
		n.expect(inherited, promptly, "order", 2)

		time.Sleep(time.Second)
		if err := dying.Ping(n.Context()); !errors.Is(err, ErrUnreachable) || !errors.Is(err, errIsolated) {
			n.Errorf("Ping returned %v", err)
		}
		dying.isolated.Store(false)
		time.Sleep(time.Second)
		check(n, dying.Ping(n.Context()))
	})
}

func TestMessagesOfASilentClientAreHandedOn(t *testing.T) {
	withNode(t, func(n *node) {
		silent, heir := n.newClient(), n.newClient()
		calls := silent.consume()
		heir.publish("order")
		first := n.expect(calls, promptly, "order", 1)
		inherited := heir.consume()

		silent.isolated.Store(true)
		silent.conn.Load().muted.Store(true)
		n.expect(inherited, silenceLimit+promptly, "order", 2)
		if synctest.Wait(); first.ctx.Err() == nil {
			n.Error("the first handler was not told to stop")
		}
	})
}

func TestHandlerMayTakeMinutes(t *testing.T) {
	withNode(t, func(n *node) {
		slow := n.newClient()
		calls := slow.consume()
		slow.publish("order")
		running := n.expect(calls, promptly, "order", 1)
		rival := n.newClient().consume()
		n.expectNone(rival)
		check(n, running.ctx.Err())
		running.verdict <- nil
		n.expectNone(calls)
		n.expectNone(rival)
	})
}

func TestClientResumesAfterTheBrokerCrashes(t *testing.T) {
	withNode(t, func(n *node) {
		c := n.newClient()
		producer, calls := c.producer(), c.consume()
		c.publish("in hand")
		n.expect(calls, promptly, "in hand", 1)
		c.publish("waiting")

		n.crash()
		synctest.Wait()
		if err := producer.Publish(n.Context(), &binder.Message{}); !errors.Is(err, ErrUnreachable) || !strings.Contains(err.Error(), "broker:8222") {
			n.Errorf("with no broker, Publish returned %v", err)
		}
		if err := c.Ping(n.Context()); !errors.Is(err, ErrUnreachable) {
			n.Errorf("with no broker, Ping returned %v", err)
		}
		time.Sleep(time.Hour)

		n.start()
		check(n, producer.Publish(n.Context(), &binder.Message{Body: []byte("after")}))
		n.expect(calls, 2*time.Second, "in hand", 2).verdict <- nil
		n.expect(calls, promptly, "waiting", 1).verdict <- nil
		n.expect(calls, promptly, "after", 1).verdict <- nil
		n.expectNone(calls)
	})
}

func TestPublishWithNoAnswerFailsAndIsNotSentAgain(t *testing.T) {
	withNode(t, func(n *node) {
		c := n.newClient()
		producer := c.producer()
		c.conn.Load().muted.Store(true)
		if err := producer.Publish(n.Context(), &binder.Message{}); !errors.Is(err, errLost) || errors.Is(err, ErrUnreachable) {
			n.Errorf("Publish returned %v", err)
		}
		n.expectNone(c.consume())
	})
}

func TestShutdownLetsHandlersFinishAndPublish(t *testing.T) {
	withNode(t, func(n *node) {
		c := n.newClient()
		calls := c.consume()
		c.publish("running")
		running := n.expect(calls, promptly, "running", 1)

		stopped := make(chan error, 1)
		go func() { stopped <- n.shutdown(n.Context()) }()
		time.Sleep(time.Minute)
		c.publish("its result")
		check(n, running.ctx.Err())
		running.verdict <- nil
		check(n, <-stopped)

		n.Restart()
		n.expect(calls, 2*time.Second, "its result", 1).verdict <- nil
		n.expectNone(calls)
	})
}

func TestConcurrentPublishesShareWritesAndSyncs(t *testing.T) {
	withNode(t, func(n *node) {
		const publishers = 2 * maxPublishes
		c := n.newClient()
		producer := c.producer()
		syncs := n.broker.Stats().Syncs
		var publishing sync.WaitGroup
		for range publishers {
			publishing.Go(func() {
				if err := producer.Publish(n.Context(), &binder.Message{}); err != nil {
					n.Error(err)
				}
			})
		}
		publishing.Wait()
		stored, writes := n.broker.Topic("orders").State().Messages, c.conn.Load().writes.Load()
		if syncs = n.broker.Stats().Syncs - syncs; stored != publishers || writes >= publishers || syncs >= publishers {
			n.Errorf("%d of %d messages were stored, by %d writes and %d syncs", stored, publishers, writes, syncs)
		}
	})
}

func TestLongListAndLargeMessageKeepTheirOrder(t *testing.T) {
	withNode(t, func(n *node) {
		messages := make([]binder.Message, maxRequestMessages+10)
		for i := range messages {
			messages[i].Body = []byte(strconv.Itoa(i))
		}
		const refused = maxRequestMessages + 3
		messages[5].Body = []byte(strings.Repeat("x", maxRequestBytes+1))
		messages[refused].Headers = make([]binder.Header, maxHeaders+1)

		c := n.newClient()
		errs := c.producer().PublishAll(n.Context(), messages)
		calls := c.consume()
		for i, m := range messages {
			if i != refused {
				check(n, errs[i])
				n.expect(calls, promptly, string(m.Body), 1).verdict <- nil
			} else if !errors.Is(errs[i], errTooLarge) {
				n.Fatalf("too many headers gave %v", errs[i])
			}
		}
	})
}

func TestBrokersRefusalReachesTheCaller(t *testing.T) {
	withNode(t, func(n *node) {
		c, long := n.newClient(), strings.Repeat("x", 2000)
		_, producerErr := c.BindProducer(n.Context(), binder.ProducerConfig{Destination: long})
		_, consumerErr := c.BindConsumer(n.Context(), binder.ConsumerConfig{Destination: "orders", Group: long}, func(context.Context, *binder.Delivery) error { return nil })
		for _, err := range []error{producerErr, consumerErr} {
			if _, refused := errors.AsType[*refusal](err); !refused || !strings.Contains(err.Error(), "name") {
				n.Errorf("a long name gave %v", err)
			}
		}
		c.publish("the connection still works")
	})
}
