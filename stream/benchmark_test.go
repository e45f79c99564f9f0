package stream_test

import (
	"context"
	"encoding/json"
	"testing"

	"example.com/tribus/binder"
	"example.com/tribus/stream"
)

// A directBinder calls its one handler from Publish, so that only this package is measured.
type directBinder struct {
	binder.Binder
	binder.Producer
	handler  binder.Handler
	delivery binder.Delivery
}

func (*directBinder) Capabilities() binder.Capabilities { return binder.Headers }
func (*directBinder) Close(context.Context) error       { return nil }

func (b *directBinder) BindProducer(context.Context, binder.ProducerConfig) (binder.Producer, error) {
	return b, nil
}

func (b *directBinder) BindConsumer(_ context.Context, _ binder.ConsumerConfig, handler binder.Handler) (binder.Consumer, error) {
	b.handler = handler
	return b, nil
}

func (b *directBinder) Publish(ctx context.Context, m *binder.Message) error {
	b.delivery.Message = *m
	return b.handler(ctx, &b.delivery)
}

func BenchmarkSendAndHandle(b *testing.B) {
	order := Order{ID: "o1", Cents: 500}
	measure := func(name string, send func() error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := send(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	measure("json alone", func() error {
		body, _ := json.Marshal(&order)
		return json.Unmarshal(body, new(Order))
	})

	config, err := stream.Parse("app.yaml", []byte(bindings("")))
	if err != nil {
		b.Fatal(err)
	}
	orders := stream.NewProducer[Order]("orders")
	_, err = stream.Start(b.Context(), config, stream.WithBinder(new(directBinder)), orders,
		stream.Consumer("billing", func(context.Context, Order) error { return nil }))
	if err != nil {
		b.Fatal(err)
	}
	measure("stream", func() error { return orders.Send(b.Context(), order) })
}
