//go:build unix

package main

import (
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

type kafkaClient struct {
	producer *kgo.Client
	brokers  kgo.Opt
	topic    string
}

// openKafka keeps the defaults of idempotent writes that all replicas acknowledge. Like the
// binder, it neither compresses nor lingers.
func openKafka(metadata map[string]string, topic string) (client, error) {
	brokers := kgo.SeedBrokers(strings.Split(metadata["brokers"], ",")...)
	producer, err := kgo.NewClient(brokers, kgo.AllowAutoTopicCreation(), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))
	return kafkaClient{producer, brokers, topic}, err
}

func (c kafkaClient) publish(ctx context.Context, o order) error {
	return c.producer.ProduceSync(ctx, &kgo.Record{Topic: c.topic, Value: encode(o)}).FirstErr()
}

func (c kafkaClient) subscribe(handle func(order)) (func() error, error) {
	consumer, err := kgo.NewClient(c.brokers, kgo.ConsumerGroup(c.topic), kgo.ConsumeTopics(c.topic), kgo.AutoCommitMarks(), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return nil, err
	}
	stop := poll(handle, func(ctx context.Context, handleAll func([][]byte)) error {
		fetches := consumer.PollFetches(ctx)
		records := fetches.Records()
		bodies := make([][]byte, len(records))
		for i, record := range records {
			bodies[i] = record.Value
		}
		handleAll(bodies)
		consumer.MarkCommitRecords(records...)
		return fetches.Err()
	})
	return func() error {
		defer consumer.Close()
		return stop()
	}, nil
}

func (c kafkaClient) close() { c.producer.Close() }
