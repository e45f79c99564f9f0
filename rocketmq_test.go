// The client's Shutdown races with its own heartbeats.

//go:build !race

package tribus_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/rlog"

	"example.com/tribus"
	"example.com/tribus/internal/binarytest"
	"example.com/tribus/stream"
)

func TestRocketMQClientSeesTagsOrderDelayAndTransactions(t *testing.T) {
	rlog.SetLogLevel("fatal")
	broker := tribus.StartTest(t)
	orders := stream.NewProducer[string]("orders", stream.Tagged, stream.Ordered, stream.Delayed).
		WithCheckBack(func(context.Context, string) (bool, error) { return false, nil })
	startApp(t, broker, "producers: {orders: {destination: orders, group: shops}}", orders)

	vip, key, due := stream.Tag("vip"), stream.Key("k"), time.Now().Add(time.Second)
	ending := func(err error) stream.Header { return stream.Transaction(func(context.Context) error { return err }) }
	must(t, orders.Send(t.Context(), "plain", key))
	if orders.Send(t.Context(), "failed", vip, key, ending(errors.New("declined"))) == nil {
		t.Error("the transaction's error was lost")
	}
	var want []string
	for step := range 20 {
		want = append(want, fmt.Sprint("step ", step))
		must(t, orders.Send(t.Context(), want[step], vip, key))
	}
	must(t, orders.Send(t.Context(), "committed", vip, key, ending(nil)))
	must(t, orders.Send(t.Context(), "delayed", vip, key, stream.At(due)))

	push, err := rocketmq.NewPushConsumer(consumer.WithNameServer([]string{broker.Addr(tribus.NameServer)}), consumer.WithInstance(broker.Addr(tribus.NameServer)),
		consumer.WithGroupName("billing"), consumer.WithConsumerOrder(true), consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset))
	must(t, err)
	got := make(chan *primitive.MessageExt, 64)
	must(t, push.Subscribe("orders", consumer.MessageSelector{Type: consumer.TAG, Expression: "vip"},
		func(_ context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
			for _, m := range messages {
				got <- m
			}
			return consumer.ConsumeSuccess, nil
		}))
	must(t, push.Start())
	defer func() { _ = push.Shutdown() }()

	for _, body := range append(want, "committed", "delayed") {
		m := binarytest.Receive(t, body, got)
		if string(m.Body) != body || m.GetTags() != "vip" || m.GetProperty("partitionKey") != "k" || strings.Contains(m.String(), "Tribus-") {
			t.Fatalf("got %v, want %q", m, body)
		}
		if body == "delayed" && m.StoreTimestamp < due.UnixMilli() {
			t.Errorf("the delayed message was released %d ms early", due.UnixMilli()-m.StoreTimestamp)
		}
	}
}
