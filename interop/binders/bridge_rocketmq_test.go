//go:build interop

package binders

import (
	"context"
	"crypto/rand"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	mq "github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"

	"example.com/tribus/internal/binarytest"
	"example.com/tribus/internal/bridge"
	"example.com/tribus/internal/rocketmqclient"
)

// A shop is an application on rocketmq-client-go, at one NameServer.
type shop struct {
	t          *testing.T
	nameServer string
	// admin looks at the brokers.
	admin    *rocketmqclient.Client
	producer interface {
		SendSync(context.Context, ...*primitive.Message) (*primitive.SendResult, error)
	}
}

var shopCredentials = primitive.Credentials{AccessKey: rocketMQUser, SecretKey: rocketMQPassword}

func openShop(t *testing.T, nameServer string) shop {
	rlog.SetLogLevel("fatal")
	producer, err := mq.NewDefaultProducer(mq.WithNameServer([]string{nameServer}), mq.WithInstanceName(rand.Text()), mq.WithCredentials(shopCredentials),
		mq.WithSendMsgTimeout(binarytest.Patience))
	must(t, err)
	must(t, producer.Start())
	admin := rocketmqclient.New(rocketmqclient.Config{NameServers: []string{nameServer}, AccessKey: rocketMQUser, SecretKey: rocketMQPassword}, nil)
	t.Cleanup(func() { admin.Close(); _ = producer.Shutdown() })
	return shop{t, nameServer, admin, producer}
}

func (s shop) address() string {
	return "rocketmq://" + url.UserPassword(rocketMQUser, rocketMQPassword).String() + "@" + s.nameServer
}

func (s shop) send(topic, body string, properties ...string) {
	s.t.Helper()
	m := primitive.NewMessage(topic, []byte(body))
	for pair := range slices.Chunk(properties, 2) {
		m.WithProperty(pair[0], pair[1])
	}
	_, err := s.producer.SendSync(s.t.Context(), m)
	must(s.t, err)
}

// sendNumbers takes a count that is a multiple of ten.
func (s shop) sendNumbers(topic string, first, end int) {
	s.t.Helper()
	for ; first < end; first += 10 {
		var batch []*primitive.Message
		for n := range 10 {
			batch = append(batch, primitive.NewMessage(topic, []byte(strconv.Itoa(first+n))).WithTag("order"))
		}
		_, err := s.producer.SendSync(s.t.Context(), batch...)
		must(s.t, err)
	}
}

// consume starts a push consumer of the group "billing", which starts a queue that it has
// no place in at the end. It fails the bodies that have a delay level.
func (s shop) consume(topic string, levels map[string]int) (got *tally, stop func()) {
	s.t.Helper()
	got = newTally()
	c, err := consumer.NewPushConsumer(consumer.WithNameServer([]string{s.nameServer}), consumer.WithInstance(rand.Text()),
		consumer.WithCredentials(shopCredentials), consumer.WithGroupName("billing"))
	must(s.t, err)
	must(s.t, c.Subscribe(topic, consumer.MessageSelector{}, func(ctx context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		body := string(messages[0].Body)
		got.add(body)
		if level, fails := levels[body]; fails {
			options, _ := primitive.GetConcurrentlyCtx(ctx)
			options.DelayLevelWhenNextConsume = level
			return consumer.ConsumeRetryLater, nil
		}
		return consumer.ConsumeSuccess, nil
	}))
	must(s.t, c.Start())
	stop = func() { _ = c.Shutdown() }
	s.t.Cleanup(stop)
	return got, stop
}

// count returns how many messages a topic has, and how many of them "billing" has not finished.
func (s shop) count(topic string) (all, unfinished int64) {
	s.t.Helper()
	route, err := s.admin.Route(s.t.Context(), topic)
	must(s.t, err)
	for _, q := range route.Queues {
		place, _, err := s.admin.Committed(s.t.Context(), q, "billing")
		must(s.t, err)
		end, err := s.admin.End(s.t.Context(), q)
		must(s.t, err)
		all, unfinished = all+end, unfinished+end-place
	}
	return all, unfinished
}

func (s shop) awaitCount(topic string, all, unfinished int64) {
	s.t.Helper()
	binarytest.Eventually(s.t, topic+" has what it should", func() bool {
		gotAll, gotUnfinished := s.count(topic)
		return gotAll == all && gotUnfinished == unfinished
	})
}

// halfFinishedGroupMovesToTribus needs a broker that holds nothing back yet.
func halfFinishedGroupMovesToTribus(t *testing.T, nameServer string) {
	const finished, count = 500, 10_000
	old, tribus := openShop(t, nameServer), openShop(t, serveTribusForBridge(t).Addresses["nameserver"])
	old.sendNumbers("parcels", 0, finished)
	levels := map[string]int{"dead": -1, "retry": 1, "retry in an hour": 17}
	for body := range levels {
		old.send("parcels", body)
	}
	old.awaitCount("parcels", finished+3, finished+3)
	before, stop := old.consume("parcels", levels)
	before.await(t, 0, finished)
	old.awaitCount("parcels", finished+3, 0)
	stop()

	old.sendNumbers("parcels", finished, count)
	compressed := strings.Repeat("large ", 10_000)
	old.send("parcels", compressed)
	old.send("parcels", "timer", "TIMER_DELIVER_MS", strconv.FormatInt(time.Now().Add(time.Hour).UnixMilli(), 10))
	old.send("parcels", "half", "TRAN_MSG", "true", "PGROUP", "gone", "CHECK_IMMUNITY_TIME_IN_SECONDS", "3600")
	old.awaitCount("parcels", count+4, count-finished+1)
	binarytest.Eventually(t, "the retry is due", func() bool { _, left := old.count("%RETRY%billing"); return left > 0 })

	killBridge(t, old.address(), tribus.address(), "parcels", func() bool { all, _ := tribus.count("parcels"); return all > 0 })
	report := runBridge(t, old.address(), tribus.address(), "--all")
	t.Logf("after the kill: %+v", report)
	for _, kind := range []string{bridge.PendingDelayed, bridge.PendingTimers, bridge.PendingHalf} {
		if !slices.ContainsFunc(report.Pending, func(p bridge.Pending) bool { return p.Kind == kind }) {
			t.Errorf("no %s among %+v", kind, report.Pending)
		}
	}
	tribus.awaitCount("parcels", count+4, count-finished+1)
	tribus.awaitCount("%DLQ%billing", 1, 1)

	after, _ := tribus.consume("parcels", nil)
	after.await(t, finished, count)
	binarytest.Eventually(t, "the rest arrives", func() bool { return after.count("retry") > 0 && after.count(compressed) > 0 })
	for n := range finished {
		if after.count(strconv.Itoa(n)) > 0 {
			t.Fatalf("message %d was finished, yet came again", n)
		}
	}

	// And out again.
	tribus.sendNumbers("refunds", 0, 400)
	route, err := tribus.admin.Route(t.Context(), "refunds")
	must(t, err)
	for _, q := range route.Queues {
		must(t, tribus.admin.Commit(t.Context(), q, "billing", 30))
	}
	runBridge(t, tribus.address(), old.address(), "refunds", "--name", "back")
	old.awaitCount("refunds", 400, 280)
	back, _ := old.consume("refunds", nil)
	back.await(t, 120, 400)
}
