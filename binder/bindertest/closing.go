package bindertest

import (
	"context"
	"errors"

	"example.com/tribus/binder"
)

func closeLetsHandlersFinish(f *fixture) {
	release := make(gate)
	in := f.consume(f.binder, config("g"), release.hold)
	f.publish("running")
	in.expect("running")

	closed := make(chan error, 1)
	go func() { closed <- in.Close(f.Context()) }()
	rival := f.consume(f.rival(), config("g"), nil)
	f.outlastLease()
	if len(closed) > 0 {
		f.Fatal("Close returned while a handler ran")
	}
	close(release)
	f.must(receive(f, closed))

	f.outlastLease()
	rival.expectNoMore()
}

func forcedCloseLosesNothing(f *fixture) {
	in := f.consume(f.binder, config("g"), make(gate).hold)
	f.publish("unfinished")
	in.expect("unfinished")

	ctx, cancel := context.WithCancel(f.Context())
	cancel()
	if err := in.Close(ctx); !errors.Is(err, context.Canceled) {
		f.Fatalf("Close returned %v", err)
	}
	f.consume(f.connect(), config("g"), nil).expect("unfinished")
}

func closedBinderRefuses(f *fixture) {
	closing := f.connect()
	in := f.consume(closing, config("g"), nil)
	producer, err := closing.BindProducer(f.Context(), binder.ProducerConfig{Destination: destination})
	f.must(err)
	f.must(closing.Close(f.Context()))

	_, producerErr := closing.BindProducer(f.Context(), binder.ProducerConfig{Destination: destination})
	_, consumerErr := closing.BindConsumer(f.Context(), config("g"), make(gate).hold)
	for _, err := range []error{producerErr, consumerErr, producer.Publish(f.Context(), &binder.Message{})} {
		if !errors.Is(err, binder.ErrClosed) {
			f.Errorf("got %v, want ErrClosed", err)
		}
	}
	other := f.consume(f.binder, config("g"), nil)
	f.publish("after")
	other.expect("after")
	in.expectNoMore()
}

func closingBinderLetsHandlersPublish(f *fixture) {
	release, published := make(gate), make(chan error, 1)
	producer := f.producer(f.subject.Destinations()[2])
	in := f.consume(f.binder, config("g"), func(ctx context.Context, d *binder.Delivery) error {
		err := release.hold(ctx, d)
		published <- errors.Join(err, producer.Publish(ctx, &d.Message))
		return err
	})
	f.publish("last words")
	in.expect("last words")

	closed := make(chan error, 1)
	go func() { closed <- f.binder.Close(f.Context()) }()
	f.outlastLease()
	if len(closed) > 0 {
		f.Fatal("Close returned while a handler ran")
	}
	close(release)
	f.must(receive(f, published))
	f.must(receive(f, closed))
}
