// The client's Shutdown races with its own rebalancing and offset reads, so the
// race detector would fail these tests now and then. The raw-frame tests take
// the server through the same requests.

//go:build !race

package rocketmq

import (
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

	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/door/rocketmq/remoting/remotingtest"
)

func init() { rlog.SetLogLevel("fatal") }

var instances atomic.Int64

// instanceName keeps clients from sharing their connections and routes.
func instanceName() string { return fmt.Sprint("test", instances.Add(1)) }

func (h *harness) producer() rocketmq.Producer {
	h.t.Helper()
	p, err := rocketmq.NewProducer(producer.WithNameServer([]string{h.nameServer}), producer.WithInstanceName(instanceName()),
		producer.WithSendMsgTimeout(remotingtest.Patience))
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

// pushConsumer starts a consumer that fails on the body "fail".
func (h *harness) pushConsumer(tags string, options ...consumer.Option) (pushConsumer, error) {
	h.t.Helper()
	pc, err := rocketmq.NewPushConsumer(append(options, consumer.WithNameServer([]string{h.nameServer}), consumer.WithInstance(instanceName()), consumer.WithGroupName("G"))...)
	must(h.t, err)
	c := pushConsumer{pc, h.t, make(chan *primitive.MessageExt, 100)}
	must(h.t, pc.Subscribe("T", consumer.MessageSelector{Type: consumer.TAG, Expression: tags},
		func(_ context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
			if c.received <- messages[0]; string(messages[0].Body) == "fail" {
				return consumer.ConsumeRetryLater, nil
			}
			return consumer.ConsumeSuccess, nil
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

func TestGoClientBroadcastsToEveryMember(t *testing.T) {
	t.Parallel()
	// These consumers keep offsets in the home folder, unless the process starts with this set.
	const offsetDir = "rocketmq.client.localOffsetStoreDir"
	if os.Getenv(offsetDir) == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), offsetDir+"="+t.TempDir())
		if output, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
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
