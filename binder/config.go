package binder

import (
	"errors"
	"fmt"
	"time"
)

var errNoDestination = errors.New("destination is empty")

// ProducerConfig describes a producer.
type ProducerConfig struct {
	Destination string
	// Needs lists the capabilities that the producer's messages rely on.
	Needs Capabilities
}

// Check reports why a binder with the given capabilities must refuse c.
func (c ProducerConfig) Check(have Capabilities) error {
	if c.Destination == "" {
		return errNoDestination
	}
	return have.Require(c.Needs)
}

// ConsumerConfig describes a consumer.
type ConsumerConfig struct {
	Destination string
	Group       string
	// Needs lists the capabilities that the handler relies on.
	Needs Capabilities
	// Concurrency is the most handlers that run at once. Zero means one.
	Concurrency int
	// Ordered hands out a message only once all earlier ones with its Key are
	// acknowledged. One with no key waits for none. It needs the [Order]
	// capability. The consumers of a group should agree on it: the last to be
	// bound decides, and the group keeps its place when it changes.
	Ordered bool
	// Backoff spaces the attempts at a failing message.
	Backoff Backoff
	// Metadata is that of a Dapr subscription, such as RabbitMQ's queueName. A
	// binder takes the keys that it knows.
	Metadata map[string]string
}

// Check reports why a binder with the given capabilities must refuse c.
func (c ConsumerConfig) Check(have Capabilities) error {
	switch {
	case c.Destination == "":
		return errNoDestination
	case c.Group == "":
		return errors.New("group is empty")
	case c.Concurrency < 0:
		return fmt.Errorf("concurrency %d is negative", c.Concurrency)
	case c.Ordered:
		return have.Require(c.Needs | Order)
	}
	return have.Require(c.Needs)
}

// Backoff is a delay that doubles with each failure.
type Backoff struct {
	// Initial follows the first failure. Zero means one second.
	Initial time.Duration
	// Max caps the delay. Zero means one minute.
	Max time.Duration
}

// Delay returns how long to wait after the given number of failures in a row.
func (b Backoff) Delay(failures int) time.Duration {
	delay, limit := b.Initial, b.Max
	if delay <= 0 {
		delay = time.Second
	}
	if limit <= 0 {
		limit = time.Minute
	}
	doublings := max(failures-1, 0)
	if delay > limit>>doublings {
		return limit
	}
	return delay << doublings
}
