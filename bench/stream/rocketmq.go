//go:build unix

package main

import (
	"context"
	"crypto/rand"
	"net"

	"github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"
)

type rocketMQClient struct {
	producer    rocketmq.Producer
	nameServers []string
	credentials primitive.Credentials
	tls         bool
	topic       string
}

func openRocketMQ(metadata map[string]string, topic string) (client, error) {
	rlog.SetLogLevel("fatal")
	nameServer, err := net.ResolveTCPAddr("tcp4", metadata["nameServer"]) // The client takes no host name.
	if err != nil {
		return nil, err
	}
	c := rocketMQClient{
		nameServers: []string{nameServer.String()}, tls: metadata["enableTLS"] == "true", topic: topic,
		credentials: primitive.Credentials{AccessKey: metadata["accessKey"], SecretKey: metadata["secretKey"]},
	}
	c.producer, err = rocketmq.NewProducer(producer.WithNameServer(c.nameServers), producer.WithCredentials(c.credentials), producer.WithTls(c.tls),
		producer.WithGroupName(topic), producer.WithInstanceName(rand.Text()))
	if err != nil {
		return nil, err
	}
	return c, c.producer.Start()
}

func (c rocketMQClient) publish(ctx context.Context, o order) error {
	_, err := c.producer.SendSync(ctx, primitive.NewMessage(c.topic, encode(o)))
	return err
}

func (c rocketMQClient) subscribe(handle func(order)) (func() error, error) {
	push, err := rocketmq.NewPushConsumer(consumer.WithNameServer(c.nameServers), consumer.WithCredentials(c.credentials), consumer.WithTls(c.tls),
		consumer.WithGroupName(c.topic), consumer.WithInstance(rand.Text()),
		consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset), consumer.WithConsumeGoroutineNums(*concurrency))
	if err != nil {
		return nil, err
	}
	err = push.Subscribe(c.topic, consumer.MessageSelector{}, func(_ context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		for _, m := range messages {
			handle(decode(m.Body))
		}
		return consumer.ConsumeSuccess, nil
	})
	if err != nil {
		return nil, err
	}
	return push.Shutdown, push.Start()
}

func (c rocketMQClient) close() { _ = c.producer.Shutdown() }
