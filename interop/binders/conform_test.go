//go:build interop

package binders

import (
	"context"
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/tribus/binder"
	"example.com/tribus/binder/bindertest"
	"example.com/tribus/internal/binarytest"
)

// A broker is a running server, and the component that leads to it.
type broker struct {
	Type     string
	Metadata map[string]string
	Server   *server
	// Subject needs no Start.
	Subject bindertest.Subject
	// Prepare, if set, makes the destinations that a test is about to use.
	Prepare func(t *testing.T, destinations []string)
}

// conform runs the suite. Starting a server can take many seconds, so its tests
// share one, each under names of its own, and only the last of them restarts it.
func conform(t *testing.T, b broker) {
	subject := b.Subject
	subject.Start = func(t *testing.T) bindertest.Broker {
		t.Parallel()
		return b.corner(t)
	}
	t.Run("Suite", func(t *testing.T) { bindertest.Run(t, subject) })
	t.Run("KilledConsumerLosesNothing", func(t *testing.T) { killedConsumerLosesNothing(t, b.corner(t)) })
	t.Run("Example", func(t *testing.T) { runExample(t, b) })
	t.Run("Bridge", func(t *testing.T) { bridgeGoesThereAndBack(t, b.corner(t)) })
	t.Run("BinderOutlivesARestart", func(t *testing.T) { binderOutlivesARestart(t, b.corner(t)) })
}

func (b broker) open(t *testing.T) binder.Binder {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), binarytest.Patience)
	defer cancel()
	opened, err := binder.Open(ctx, b.Type, b.Metadata, slog.New(slog.NewTextHandler(t.Output(), nil)))
	must(t, err)
	t.Cleanup(func() { _ = opened.Close(t.Context()) }) // It is cancelled by now, so no handler is waited for.
	return opened
}

// A corner is one test's part of a broker: the names that start with prefix.
type corner struct {
	broker
	t      *testing.T
	prefix string
}

var corners atomic.Int32

func (b broker) corner(t *testing.T) corner {
	c := corner{b, t, "t" + strconv.Itoa(int(corners.Add(1))) + "-"}
	if b.Prepare != nil {
		destinations := b.Subject.Destinations()
		for i := range destinations {
			destinations[i] = c.prefix + destinations[i]
		}
		b.Prepare(t, destinations)
	}
	return c
}

func (c corner) Connect() binder.Binder { return prefixed{c.open(c.t), c.prefix} }

// Restart leaves the shared server running, so the suite restarts only its binder.
func (corner) Restart() {}

type prefixed struct {
	binder.Binder
	prefix string
}

// name leaves an empty name empty, for the binder to refuse.
func (p prefixed) name(name string) string {
	if name == "" {
		return ""
	}
	return p.prefix + name
}

func (p prefixed) BindProducer(ctx context.Context, config binder.ProducerConfig) (binder.Producer, error) {
	config.Destination = p.name(config.Destination)
	return p.Binder.BindProducer(ctx, config)
}

func (p prefixed) BindConsumer(ctx context.Context, config binder.ConsumerConfig, handler binder.Handler) (binder.Consumer, error) {
	config.Destination, config.Group = p.name(config.Destination), p.name(config.Group)
	return p.Binder.BindConsumer(ctx, config, func(ctx context.Context, d *binder.Delivery) error {
		return handler(ctx, p.strip(d))
	})
}

func (p prefixed) BindTransactions(ctx context.Context, config binder.TransactionConfig, check binder.CheckBack) (binder.TransactionProducer, error) {
	config.Destination, config.Group = p.name(config.Destination), p.name(config.Group)
	return p.Binder.(binder.Transactor).BindTransactions(ctx, config, func(ctx context.Context, d *binder.Delivery) binder.Verdict {
		return check(ctx, p.strip(d))
	})
}

func (p prefixed) strip(d *binder.Delivery) *binder.Delivery {
	stripped := *d
	stripped.Destination = strings.TrimPrefix(d.Destination, p.prefix)
	return &stripped
}
