package dapr

import (
	"context"
	"strings"
	"sync"

	"example.com/tribus/binder"
)

// maxCachedProducers bounds a component's cache, which is emptied when full.
const maxCachedProducers = 4096

// A component is a binder under the name that apps know it by.
type component struct {
	name   string
	binder binder.Binder

	mu        sync.RWMutex
	producers map[string]binder.Producer // by topic
}

func newComponent(name string, b binder.Binder) *component {
	return &component{name: name, binder: b, producers: make(map[string]binder.Producer)}
}

func (c *component) publish(ctx context.Context, topic string, m *binder.Message) error {
	producer, err := c.producer(ctx, topic)
	if err != nil {
		return err
	}
	return producer.Publish(ctx, m)
}

func (c *component) producer(ctx context.Context, topic string) (binder.Producer, error) {
	c.mu.RLock()
	producer := c.producers[topic]
	c.mu.RUnlock()
	if producer != nil {
		return producer, nil
	}

	topic = strings.Clone(topic) // or the cache would pin the request's whole path
	producer, err := c.binder.BindProducer(ctx, binder.ProducerConfig{Destination: topic})
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.producers) >= maxCachedProducers {
		clear(c.producers)
	}
	c.producers[topic] = producer
	return producer, nil
}
