//go:build unix

package main

import (
	"context"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

type jetStreamClient struct {
	api   jetstream.JetStream
	topic string
}

func openJetStream(metadata map[string]string, topic string) (client, error) {
	conn, err := nats.Connect(metadata["natsURL"])
	if err != nil {
		return nil, err
	}
	api, err := jetstream.New(conn)
	if err == nil {
		_, err = api.CreateStream(context.Background(), jetstream.StreamConfig{Name: topic})
	}
	return jetStreamClient{api, topic}, err
}

func (c jetStreamClient) publish(ctx context.Context, o order) error {
	_, err := c.api.Publish(ctx, c.topic, encode(o))
	return err
}

func (c jetStreamClient) subscribe(handle func(order)) (func() error, error) {
	consumer, err := c.api.CreateOrUpdateConsumer(context.Background(), c.topic, jetstream.ConsumerConfig{Durable: c.topic})
	if err != nil {
		return nil, err
	}
	queue := make(chan jetstream.Msg, prefetch)
	consuming, err := consumer.Consume(func(m jetstream.Msg) { queue <- m }, jetstream.PullMaxMessages(prefetch))
	if err != nil {
		return nil, err
	}
	wait := work(queue, func(m jetstream.Msg) {
		handle(decode(m.Data()))
		_ = m.Ack() // It fails only once the connection is closed.
	})
	return func() error {
		consuming.Drain()
		<-consuming.Closed()
		close(queue)
		wait()
		return c.api.Conn().Flush()
	}, nil
}

func (c jetStreamClient) close() { c.api.Conn().Close() }
