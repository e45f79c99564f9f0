// The client's Shutdown races with its own rebalancing and offset reads, so the
// race detector would fail these tests now and then. The raw-frame tests take
// the server through the same requests.

//go:build !race

package rocketmq

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/door/rocketmq/remoting/remotingtest"
)

func init() { rlog.SetLogLevel("fatal") }

var instances atomic.Int64

// instanceName keeps clients from sharing their connections and routes.
func instanceName() string { return fmt.Sprint("test", instances.Add(1)) }

func (h *harness) producerOptions(more ...producer.Option) []producer.Option {
	return append(more, producer.WithNameServer([]string{h.nameServer}), producer.WithInstanceName(instanceName()),
		producer.WithGroupName("P"), producer.WithSendMsgTimeout(remotingtest.Patience))
}

func (h *harness) producer(options ...producer.Option) rocketmq.Producer {
	h.t.Helper()
	p, err := rocketmq.NewProducer(h.producerOptions(options...)...)
	must(h.t, err)
	must(h.t, p.Start())
	h.t.Cleanup(func() { _ = p.Shutdown() })
	return p
}

// pushConsumer consumes T in group G.
type pushConsumer struct {
	rocketmq.PushConsumer
	t        *testing.T
	received chan *primitive.MessageExt
}

// pushConsumer starts a consumer that fails on the body "fail". A filter that has a = is SQL92.
func (h *harness) pushConsumer(tags string, options ...consumer.Option) (pushConsumer, error) {
	h.t.Helper()
	pc, err := rocketmq.NewPushConsumer(append([]consumer.Option{
		consumer.WithNameServer([]string{h.nameServer}), consumer.WithInstance(instanceName()), consumer.WithGroupName("G"),
	}, options...)...)
	must(h.t, err)
	c := pushConsumer{pc, h.t, make(chan *primitive.MessageExt, 100)}
	selector := consumer.MessageSelector{Type: consumer.TAG, Expression: tags}
	if strings.Contains(tags, "=") {
		selector.Type = consumer.SQL92
	}
	must(h.t, pc.Subscribe("T", selector,
		func(ctx context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
			if c.received <- messages[0]; string(messages[0].Body) != "fail" {
				return consumer.ConsumeSuccess, nil
			}
			if _, isOrderly := primitive.GetOrderlyCtx(ctx); isOrderly {
				return consumer.SuspendCurrentQueueAMoment, nil
			}
			return consumer.ConsumeRetryLater, nil
		}))
	h.t.Cleanup(func() { _ = pc.Shutdown() })
	return c, pc.Start()
}

func (c pushConsumer) next() *primitive.MessageExt {
	c.t.Helper()
	select {
	case m := <-c.received:
		return m
	case <-time.After(remotingtest.Patience):
		c.t.Fatal("no message arrived")
		return nil
	}
}

// expect takes the bodies in any order.
func (c pushConsumer) expect(bodies ...string) {
	c.t.Helper()
	missing := make(map[string]bool)
	for _, body := range bodies {
		missing[body] = true
	}
	for range bodies {
		body := string(c.next().Body)
		if !missing[body] {
			c.t.Fatalf("got %.40q, want one of %.40q", body, bodies)
		}
		delete(missing, body)
	}
}

func TestGoClientSendsAndConsumes(t *testing.T) {
	t.Parallel()
	h := start(t)
	_, err := h.pushConsumer("*")
	if err == nil || !strings.Contains(err.Error(), "route info not found") {
		t.Fatalf("starting without a topic: got %v", err)
	}

	p, ctx := h.producer(), t.Context()
	tagged := func(body string) *primitive.Message { return plainMessage(body).WithTag("订单") }
	sent, err := p.SendSync(ctx, tagged("first"))
	must(t, err)
	c, err := h.pushConsumer("订单 || other")
	must(t, err)
	first := c.next()
	expectEqual(t, "id", first.MsgId, sent.MsgID)
	expectEqual(t, "offset id", first.OffsetMsgId, sent.OffsetMsgID)

	compressed := strings.Repeat("z", 10_000)
	for _, messages := range [][]*primitive.Message{{plainMessage("untagged")}, {tagged(compressed)}, {tagged("b1"), tagged("b2")}} {
		_, err = p.SendSync(ctx, messages...)
		must(t, err)
	}
	must(t, p.SendOneWay(ctx, tagged("one way")))
	c.expect(compressed, "b1", "b2", "one way")
}

func TestGoClientTakesOverWhereAMemberStopped(t *testing.T) {
	t.Parallel()
	h := start(t)
	h.topic("T", 1)
	leaver := h.dial()
	leaver.sendTagged("a", "b")
	leaver.join("!sorts first, and so owns the queue")
	c, err := h.pushConsumer("*")
	must(t, err)
	leaver.offset(remoting.UpdateConsumerOffset, fields{"commitOffset": 1})
	_ = leaver.Conn.Close()
	c.expect("b")
}

func TestGoClientRetriesAndDeadLetters(t *testing.T) {
	t.Parallel()
	h := startHurried(t)
	h.topic("ns%T", 1)
	sent, err := h.producer(producer.WithNamespace("ns")).SendSync(t.Context(), plainMessage("fail").WithDelayTimeLevel(1))
	must(t, err)
	group := strings.Repeat("g", 200)
	c, err := h.pushConsumer("*", consumer.WithGroupName(group), consumer.WithNamespace("ns"), consumer.WithMaxReconsumeTimes(2))
	must(t, err)
	for retries := range int32(3) {
		m := c.next()
		expectEqual(t, "retries", m.ReconsumeTimes, retries)
		expectEqual(t, "id", m.MsgId, sent.MsgID)
	}
	expectEqual(t, "first topic in the dead letter", strings.Contains(h.awaitPull("%DLQ%ns%"+group).Body, "RETRY_TOPIC\x01ns%T\x02"), true)
}

func TestGoClientConsumesInOrder(t *testing.T) {
	t.Parallel()
	h := startHurried(t)
	h.topic("T", 1)
	raw := h.dial()
	raw.sendTagged("a", "unwanted", "fail", "b")
	c, err := h.pushConsumer("TAGS = 'fail' OR TAGS IN ('a', 'b')", consumer.WithConsumerOrder(true), consumer.WithMaxReconsumeTimes(1),
		consumer.WithSuspendCurrentQueueTimeMillis(10*time.Millisecond))
	must(t, err)
	for _, body := range []string{"a", "fail", "fail", "fail", "b"} {
		c.expect(body)
	}
	expectEqual(t, "dead letter", string(h.await("%DLQ%G").Body), "fail")
	expectEqual(t, "a rival's locks", raw.lock(remoting.LockBatchMQ, "rival", 0), "[]")
}

// verdicts commits or rolls back as a body says, and commits any other when it is asked.
type verdicts struct{}

func (verdicts) ExecuteLocalTransaction(m *primitive.Message) primitive.LocalTransactionState {
	return cmp.Or(map[string]primitive.LocalTransactionState{"commit": primitive.CommitMessageState, "roll back": primitive.RollbackMessageState}[string(m.Body)], primitive.UnkonwnState)
}

func (verdicts) CheckLocalTransaction(m *primitive.MessageExt) primitive.LocalTransactionState {
	if string(m.Body) == "roll back" {
		return primitive.RollbackMessageState
	}
	return primitive.CommitMessageState
}

func TestGoClientTransactions(t *testing.T) {
	t.Parallel()
	h := startHurried(t)
	topic := h.topic("T", 1)
	dead := h.dial()
	dead.send(fields{"properties": halfProperties}, "orphan")
	_ = dead.Conn.Close()

	p, err := rocketmq.NewTransactionProducer(verdicts{}, h.producerOptions()...)
	must(t, err)
	must(t, p.Start())
	t.Cleanup(func() { _ = p.Shutdown() })
	for _, body := range []string{"roll back", "commit", "ask"} {
		_, err := p.SendMessageInTransaction(t.Context(), plainMessage(body))
		must(t, err)
	}
	c, err := h.pushConsumer("*")
	must(t, err)
	c.expect("orphan", "commit", "ask")
	expectEqual(t, "messages", topic.State().Messages, 3)
}

func TestGoClientRequestAndReply(t *testing.T) {
	t.Parallel()
	h := start(t)
	h.topic("T", 1)
	c, err := h.pushConsumer("*")
	must(t, err)
	requester, replier := h.producer(), h.producer()
	replies := make(chan string, 1)
	go func() {
		if reply, err := requester.Request(t.Context(), remotingtest.Patience, plainMessage("ping")); err != nil {
			replies <- err.Error()
		} else {
			replies <- string(reply.Body)
		}
	}()
	long := strings.Repeat("pong", 2000)
	reply, err := consumer.CreateReplyMessage(c.next(), nil)
	must(t, err)
	reply.Body = []byte(long)
	_, err = replier.SendSync(t.Context(), reply)
	must(t, err)
	if got := <-replies; got != long {
		t.Errorf("got the reply %.80q", got)
	}
}

// ranAlone runs a test in a process of its own, and returns false there. The client has one tracer for
// a process, and broadcast consumers keep offsets in the home folder unless it starts with another.
func ranAlone(t *testing.T) bool {
	const offsetDir = "rocketmq.client.localOffsetStoreDir"
	if os.Getenv(offsetDir) != "" {
		return false
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), offsetDir+"="+t.TempDir())
	if output, err := child.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return true
}

func TestGoClientTraces(t *testing.T) {
	t.Parallel()
	if ranAlone(t) {
		return
	}
	h := start(t)
	p := h.producer(producer.WithTrace(&primitive.TraceConfig{Access: primitive.Local, NamesrvAddrs: []string{h.nameServer}}))
	sent, err := p.SendSync(t.Context(), plainMessage("traced"))
	must(t, err)
	trace := h.await(model.TraceTopic)
	expectEqual(t, "the trace has the id as a key", strings.Contains(trace.GetKeys(), sent.MsgID), true)
}

func TestGoClientBroadcastsToEveryMember(t *testing.T) {
	t.Parallel()
	if ranAlone(t) {
		return
	}
	h := start(t)
	raw := h.dial()
	raw.send(fields{"queueId": 0}, "before")
	var members []pushConsumer
	for range 2 {
		c, err := h.pushConsumer("*", consumer.WithConsumerModel(consumer.BroadCasting), consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset))
		must(t, err)
		members = append(members, c)
	}
	raw.send(fields{"queueId": 3}, "after")
	for _, c := range members {
		c.expect("before", "after")
		must(t, c.Shutdown())
	}
	raw.Call(remoting.QueryConsumerOffset, queueFields(fields{"setZeroIfNotFound": false}), "").Expect(t, remoting.QueryNotFound)
}

func TestStrategiesAgreeWithTheGoClient(t *testing.T) {
	for name, theirs := range map[string]consumer.AllocateStrategy{"AVG": consumer.AllocateByAveragely, "AVG_BY_CIRCLE": consumer.AllocateByAveragelyCircle} {
		var queues []*primitive.MessageQueue
		for id := range 12 {
			queues = append(queues, &primitive.MessageQueue{QueueId: id})
			for count := 1; count <= 8; count++ {
				members := strings.Split("abcdefgh"[:count], "")
				for place, member := range members {
					for _, q := range theirs("G", member, queues, members) {
						expectEqual(t, fmt.Sprint(name, len(queues), count), strategies[name](q.QueueId, len(queues), count), place)
					}
				}
			}
		}
	}
}

func TestGoClientUsesEveryNode(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t)
	p := nodes[1].producer(producer.WithQueueSelector(producer.NewHashQueueSelector()))
	names := map[string]bool{}
	var bodies []string
	for i := range 24 {
		key := fmt.Sprint("key", i)
		m := plainMessage(key).WithShardingKey(key)
		sent, err := p.SendSync(t.Context(), m)
		must(t, err)
		alone := producer.NewHashQueueSelector().Select(m, []*primitive.MessageQueue{{QueueId: 0}, {QueueId: 1}, {QueueId: 2}, {QueueId: 3}}, "")
		expectEqual(t, "the queue that a single node would give", sent.MessageQueue.QueueId, alone.QueueId)
		names[sent.MessageQueue.BrokerName], bodies = true, append(bodies, key)
	}
	expectEqual(t, "names used", len(names), 3)
	c, err := nodes[2].pushConsumer("*")
	must(t, err)
	c.expect(bodies...)
}
