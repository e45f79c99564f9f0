//go:build unix

package main

import (
	"context"
	"maps"
	"strconv"

	_ "example.com/tribus/binder/all"
	"example.com/tribus/stream"
)

type streamClient struct {
	config stream.Config
	orders *stream.Producer[order]
	app    *stream.App
}

func streamOpener(kind string) opener {
	return func(metadata map[string]string, topic string) (_ client, err error) {
		metadata = maps.Clone(metadata)
		switch kind {
		case "pubsub.jetstream":
			own, err := openJetStream(metadata, topic) // The binder makes no stream.
			if err != nil {
				return nil, err
			}
			own.close()
			metadata["concurrency"] = "parallel"
		case "pubsub.rabbitmq":
			metadata["prefetchCount"], metadata["deletedWhenUnused"] = strconv.Itoa(prefetch), "false"
		case "pubsub.kafka":
			metadata["initialOffset"] = "oldest"
		}
		c := &streamClient{orders: stream.NewProducer[order]("orders"), config: stream.Config{
			Binder:    stream.BinderConfig{Type: kind, Metadata: metadata},
			Producers: map[string]stream.ProducerConfig{"orders": {Destination: topic}},
			Consumers: map[string]stream.ConsumerConfig{"orders": {Destination: topic, Group: topic, Concurrency: *concurrency}},
		}}
		c.app, err = stream.Start(context.Background(), c.config, c.orders)
		return c, err
	}
}

func (c *streamClient) publish(ctx context.Context, o order) error { return c.orders.Send(ctx, o) }

func (c *streamClient) subscribe(handle func(order)) (func() error, error) {
	app, err := stream.Start(context.Background(), c.config, stream.Consumer("orders", func(_ context.Context, o order) error {
		handle(o)
		return nil
	}))
	return app.Close, err
}

func (c *streamClient) close() { _ = c.app.Close() }
