package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/tribus/binder"
)

// ErrSkip is for a [Function] that has no output for a message. The message is acknowledged.
var ErrSkip = errors.New("the message has no output")

// Consumer calls handle for each message of the consumer that the configuration has
// under name. An error or a panic brings the message back after a backoff, until it is
// dead-lettered. [Received] has the rest of the message.
func Consumer[T any](name string, handle func(ctx context.Context, value T) error) Part {
	return partFunc(func(a *App) { a.consumers = append(a.consumers, &input[T]{name: name, handle: handle}) })
}

// Function is a [Consumer] whose results are sent by the producer of the same name. A
// result has the key of its input, which is acknowledged once the broker has the result.
func Function[In, Out any](name string, convert func(ctx context.Context, value In) (Out, error)) Part {
	return partFunc(func(a *App) {
		results := NewProducer[Out](name)
		results.addTo(a)
		Consumer(name, func(ctx context.Context, value In) error {
			result, err := convert(ctx, value)
			if errors.Is(err, ErrSkip) {
				return nil
			} else if err != nil {
				return err
			}
			return results.send(ctx, result, &outgoing{Message: binder.Message{Key: Received(ctx).Key}})
		}).addTo(a)
	})
}

// An input is a consumer's binding in one app.
type input[T any] struct {
	name      string
	handle    func(context.Context, T) error
	config    ConsumerConfig
	converter converter[T]
}

func (in *input[T]) String() string { return fmt.Sprintf("consumer %q", in.name) }

func (in *input[T]) plan(a *App) (needs binder.Capabilities, err error) {
	if in.config, err = lookUp(a.config.Consumers, "consumers", in.name); err != nil {
		return 0, err
	}
	if in.config.Ordered {
		needs |= binder.Order
	}
	if len(in.config.Tags) > 0 {
		needs |= binder.Headers
	}
	in.converter, err = newConverter[T](a.codecs, in.config.ContentType)
	return needs, err
}

func (in *input[T]) bind(ctx context.Context, a *App) error {
	c := in.config
	failures, err := bindFailures(ctx, a, in.name, c)
	if err != nil {
		return err
	}
	handle := in.converter.handler(in.handle)
	for _, wrap := range slices.Backward(a.middleware) {
		handle = wrap(handle)
	}
	consumer, err := a.binder.BindConsumer(ctx, binder.ConsumerConfig{
		Destination: c.Destination, Group: c.Group, Concurrency: c.Concurrency, Ordered: c.Ordered, Backoff: c.Backoff, Metadata: c.Metadata,
	}, func(ctx context.Context, d *binder.Delivery) error {
		if len(c.Tags) > 0 && !slices.Contains(c.Tags, header(&d.Message, tagHeader)) {
			return nil
		}
		if err := receive(ctx, d, handle); err != nil {
			return failures.settle(ctx, d, err)
		}
		return nil
	})
	if err == nil {
		a.handling = append(a.handling, consumer)
	}
	return err
}
