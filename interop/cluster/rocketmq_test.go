//go:build interop && linux

package cluster

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"

	"example.com/tribus/internal/binarytest"
)

const orderedTopic, transactionalTopic = "ordered", "transactional"

func init() { rlog.SetLogLevel("fatal") }

// producerOptions leave repeats to the flow.
func producerOptions(group string, more ...producer.Option) []producer.Option {
	return append(more, producer.WithNameServer(addresses(9876)), producer.WithGroupName(group), producer.WithInstanceName(group),
		producer.WithSendMsgTimeout(attemptTimeout), producer.WithRetry(0))
}

// consumeRocketMQ starts a consumer once a first send has made its topic.
func consumeRocketMQ(t *testing.T, f *flow, topic string, makeTopic func() error) {
	binarytest.Eventually(t, topic+" exists", func() bool { return makeTopic() == nil })
	c, err := consumer.NewPushConsumer(consumer.WithNameServer(addresses(9876)), consumer.WithGroupName(topic), consumer.WithInstance(topic),
		consumer.WithConsumerOrder(f.keys > 0), consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset))
	must(t, err)
	must(t, c.Subscribe(topic, consumer.MessageSelector{}, func(_ context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		for _, m := range messages {
			f.receive(m.Body)
		}
		return consumer.ConsumeSuccess, nil
	}))
	must(t, c.Start())
	t.Cleanup(func() { _ = c.Shutdown() })
}

func sendError(result *primitive.SendResult) error {
	if result.Status != primitive.SendOK {
		return fmt.Errorf("the send has the status %d", result.Status)
	}
	return nil
}

func orderedFlow(t *testing.T) *flow {
	f := newFlow(t, "RocketMQ in order", 7)
	p, err := producer.NewDefaultProducer(producerOptions("senders", producer.WithQueueSelector(producer.NewHashQueueSelector()))...)
	must(t, err)
	must(t, p.Start())
	t.Cleanup(func() { _ = p.Shutdown() })
	f.publish = func(n int) error {
		ctx, cancel := context.WithTimeout(t.Context(), attemptTimeout)
		defer cancel()
		result, err := p.SendSync(ctx, primitive.NewMessage(orderedTopic, body(n)).WithShardingKey(strconv.Itoa(n%f.keys)))
		if err != nil {
			return err
		}
		return sendError(result)
	}
	consumeRocketMQ(t, f, orderedTopic, func() error { return f.publish(0) })
	return f
}

// verdicts commits the even numbers. Half of each kind get their verdict only when the broker asks.
type verdicts struct {
	*flow
	underWay atomic.Int64
}

func (v *verdicts) ExecuteLocalTransaction(m *primitive.Message) primitive.LocalTransactionState {
	n, _ := strconv.Atoi(string(m.Body))
	if n%2 == 0 {
		v.owe(n)
	}
	if n%4 < 2 {
		return v.on(n)
	}
	return primitive.UnkonwnState
}

func (v *verdicts) CheckLocalTransaction(m *primitive.MessageExt) primitive.LocalTransactionState {
	n, _ := strconv.Atoi(string(m.Body))
	if v.underWay.Load() == int64(n) {
		return primitive.UnkonwnState
	}
	return v.on(n)
}

func (v *verdicts) on(n int) primitive.LocalTransactionState {
	if v.owes(n) {
		return primitive.CommitMessageState
	}
	return primitive.RollbackMessageState
}

func transactionalFlow(t *testing.T) *flow {
	const none = -1
	v := &verdicts{flow: newFlow(t, "RocketMQ transactions", 0)}
	p, err := producer.NewTransactionProducer(v, producerOptions("payers")...)
	must(t, err)
	must(t, p.Start())
	t.Cleanup(func() { _ = p.Shutdown() })
	v.isTransactional = true
	v.publish = func(n int) error {
		v.underWay.Store(int64(n))
		defer v.underWay.Store(none)
		ctx, cancel := context.WithTimeout(t.Context(), attemptTimeout)
		defer cancel()
		result, err := p.SendMessageInTransaction(ctx, primitive.NewMessage(transactionalTopic, body(n)))
		if err != nil {
			return err
		}
		return sendError(result.SendResult)
	}
	consumeRocketMQ(t, v.flow, transactionalTopic, func() error { return v.publish(1) })
	return v.flow
}
