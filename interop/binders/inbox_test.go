//go:build interop

package binders

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"example.com/tribus/binder"
	"example.com/tribus/internal/binarytest"
)

var errHandler = errors.New("the handler failed")

// An inbox is a consumer whose test gives each verdict.
type inbox struct {
	binder.Consumer
	t       *testing.T
	arrived chan arrival
}

// An arrival is a delivery whose handler waits for a verdict.
type arrival struct {
	binder.Delivery
	verdict chan<- error
}

func bindInbox(t *testing.T, b binder.Binder, config binder.ConsumerConfig) *inbox {
	t.Helper()
	in := &inbox{t: t, arrived: make(chan arrival, 1024)}
	var err error
	in.Consumer, err = b.BindConsumer(t.Context(), config, func(ctx context.Context, d *binder.Delivery) error {
		kept, verdict := *d, make(chan error, 1)
		kept.Body, kept.Headers = bytes.Clone(d.Body), slices.Clone(d.Headers)
		in.arrived <- arrival{kept, verdict}
		select {
		case err := <-verdict:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	must(t, err)
	return in
}

// hold checks the next delivery, and leaves its handler running.
func (in *inbox) hold(body string) arrival {
	in.t.Helper()
	a := binarytest.Receive(in.t, "the message "+body, in.arrived)
	if string(a.Body) != body {
		in.t.Fatalf("got %q, want %q", a.Body, body)
	}
	return a
}

// answer checks the next delivery, and has its handler return verdict.
func (in *inbox) answer(body string, verdict error) binder.Delivery {
	in.t.Helper()
	a := in.hold(body)
	a.verdict <- verdict
	return a.Delivery
}

func (in *inbox) close() {
	in.t.Helper()
	must(in.t, in.Close(in.t.Context()))
}

// textMessage takes headers as names and values.
func textMessage(body string, headers ...string) *binder.Message {
	m := &binder.Message{Body: []byte(body)}
	for i := 0; i < len(headers); i += 2 {
		m.Headers = append(m.Headers, binder.Header{Name: headers[i], Value: headers[i+1]})
	}
	return m
}

func publishTo(t *testing.T, b binder.Binder, destination string, m *binder.Message) error {
	t.Helper()
	producer, err := b.BindProducer(t.Context(), binder.ProducerConfig{Destination: destination})
	must(t, err)
	return producer.Publish(t.Context(), m)
}

func expectErrorWith(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

// runTogether runs the tests that only one broker has, and waits for them.
func runTogether(t *testing.T, tests map[string]func(*testing.T)) {
	t.Run("Own", func(t *testing.T) {
		for name, test := range tests {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t)
			})
		}
	})
}
