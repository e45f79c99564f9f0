package stream

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"example.com/tribus/binder"
)

const (
	defaultConnectTimeout = 10 * time.Second
	// defaultDrainTimeout fits in the 30 seconds that Kubernetes allows by default.
	defaultDrainTimeout = 20 * time.Second
	defaultMaxAttempts  = 10
	defaultMaxBackoff   = time.Minute
)

// Config binds the names that code uses to a broker. [Load] reads it from YAML. It
// may have names that a program does not use, so that several can share one.
type Config struct {
	Binder    BinderConfig
	Producers map[string]ProducerConfig
	Consumers map[string]ConsumerConfig
	// DrainTimeout is how long running handlers have to finish when the app stops.
	// Zero means 20 seconds.
	DrainTimeout time.Duration
}

// BinderConfig names a broker as a Dapr component does.
type BinderConfig struct {
	// Type is a component type, such as "pubsub.tribus" or "pubsub.kafka".
	Type     string
	Metadata map[string]string
	// ConnectTimeout is how long the broker has to answer at first. Zero means 10 seconds.
	ConnectTimeout time.Duration
}

// ProducerConfig binds a [Producer], or the output of a [Function].
type ProducerConfig struct {
	Destination string
	// ContentType says how values are written. Empty means text for a string, binary
	// for a []byte, and JSON for all else.
	ContentType string
	// Group names the producers that answer for each other's transactions. Only one
	// with a check-back has it.
	Group string
}

// ConsumerConfig binds a [Consumer], or the input of a [Function].
type ConsumerConfig struct {
	Destination string
	// Group names the consumers that share the messages. Each group gets them all.
	Group string
	// ContentType is that of a message that does not give its own.
	ContentType string
	// Concurrency is the most handlers that run at once. Zero means one.
	Concurrency int
	// Ordered handles the messages of each [Key] one at a time, as they were sent.
	Ordered bool
	// Tags, if any, are those of the messages to handle. The group skips all others.
	Tags []string
	// Backoff spaces the attempts at a message that fails.
	Backoff binder.Backoff
	// DeadLetter is the destination for a message that has failed MaxAttempts times,
	// where zero means 10. Without one, a message is tried until it succeeds.
	DeadLetter  string
	MaxAttempts int
	// Metadata is for the binder, as that of a Dapr subscription is.
	Metadata map[string]string
}

var errNoDestination = errors.New("destination is missing")

func (c ProducerConfig) check() error {
	if c.Destination == "" {
		return errNoDestination
	}
	return nil
}

func (c ConsumerConfig) check() error {
	switch longest := cmp.Or(c.Backoff.Max, defaultMaxBackoff); {
	case c.Destination == "":
		return errNoDestination
	case c.Group == "":
		return errors.New("group is missing")
	case c.Concurrency < 0, c.MaxAttempts < 0, c.Backoff.Initial < 0, c.Backoff.Max < 0:
		return errors.New("concurrency, maxAttempts and backoff cannot be negative")
	case c.Backoff.Initial > longest:
		return fmt.Errorf("backoff.initial is above backoff.max, which is %v", longest)
	case c.MaxAttempts > 0 && c.DeadLetter == "":
		return errors.New("maxAttempts needs a deadLetter, or the messages that use them up would be lost")
	case c.DeadLetter == c.Destination:
		return errors.New("deadLetter is the consumer's own destination")
	}
	for _, tag := range c.Tags {
		// These would match nothing, and so skip everything.
		if tag == "" || tag == "*" || strings.Contains(tag, "||") {
			return fmt.Errorf("%q is not a tag: list each one, or leave out tags to get every message", tag)
		}
	}
	return nil
}
