package bindertest

import (
	"context"
	"errors"
	"strings"

	"example.com/tribus/binder"
)

func badConfigIsRefused(f *fixture) {
	if _, err := f.binder.BindProducer(f.Context(), binder.ProducerConfig{}); err == nil {
		f.Error("bound a producer to no destination")
	}
	for _, c := range []binder.ConsumerConfig{{Group: "g"}, {Destination: destination}, {Destination: destination, Group: "g", Concurrency: -1}} {
		if _, err := f.binder.BindConsumer(f.Context(), c, make(gate).hold); err == nil {
			f.Errorf("bound a consumer with %+v", c)
		}
	}
}

func missingCapabilityIsRefusedByName(f *fixture) {
	for _, need := range []binder.Capabilities{binder.Order, binder.Delay, binder.Transactions, binder.TTL, binder.Bulk, binder.Wildcards, binder.Headers} {
		c := config("g")
		c.Needs = need
		_, producerErr := f.binder.BindProducer(f.Context(), binder.ProducerConfig{Destination: destination, Needs: need})
		_, consumerErr := f.binder.BindConsumer(f.Context(), c, make(gate).hold)
		for _, err := range []error{producerErr, consumerErr} {
			if f.binder.Capabilities().Has(need) {
				f.must(err)
			} else if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), need.String()) {
				f.Errorf("needing %s gave %v", need, err)
			}
		}
	}
}

func endedContextPublishesNothing(f *fixture) {
	in := f.consume(f.binder, config("g"), nil)
	ended, cancel := context.WithCancel(f.Context())
	cancel()
	if err := f.producer(destination).Publish(ended, &binder.Message{}); !errors.Is(err, context.Canceled) {
		f.Errorf("Publish returned %v", err)
	}
	f.publish("next")
	in.expect("next")
}
