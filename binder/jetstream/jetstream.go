// Package jetstream is the binder for NATS JetStream, set up by the metadata of
// Dapr's pubsub.jetstream component. It can share a server with that component.
//
// A destination is a subject, which a stream must capture already. With
// durableName, every consumer is that one push consumer, as in Dapr. Without it,
// each group of each destination is a durable pull consumer.
package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
	"example.com/tribus/internal/subject"
)

const (
	capabilities   = binder.TTL | binder.Bulk | binder.Wildcards | binder.Headers
	requestTimeout = 5 * time.Second
	reconnectWait  = 250 * time.Millisecond
	// maxSubjectBytes keeps a protocol line below the length at which a server hangs up.
	maxSubjectBytes = 1024
)

func init() { binder.Register(New, "pubsub.jetstream") }

// A Binder implements [binder.Binder].
type Binder struct {
	settings  *settings
	logger    *slog.Logger
	conn      *nats.Conn
	api       js.JetStream
	consumers running.Consumers
}

// New connects to the server that a component's metadata names, and from then on
// reconnects by itself. The logger may be nil.
func New(ctx context.Context, metadata map[string]string, logger *slog.Logger) (*Binder, error) {
	s, err := parseSettings(metadata)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	return connect(s, logger)
}

func connect(s *settings, logger *slog.Logger) (_ *Binder, err error) {
	b := &Binder{settings: s, logger: cmp.Or(logger, slog.New(slog.DiscardHandler))}
	if b.conn, err = nats.Connect(s.url, append(s.connect, b.connectOptions()...)...); err != nil {
		if _, malformed := errors.AsType[*url.Error](err); malformed {
			// The parser's error quotes the URL or a part of it, which may be a password.
			return nil, errors.New("natsURL is not a URL; a password in it must be percent-encoded")
		}
		return nil, fmt.Errorf("cannot connect to natsURL: %w", err)
	}
	timeout := js.WithPublishAsyncTimeout(requestTimeout)
	switch {
	case s.apiPrefix != "":
		b.api, err = js.NewWithAPIPrefix(b.conn, s.apiPrefix, timeout)
	case s.domain != "":
		b.api, err = js.NewWithDomain(b.conn, s.domain, timeout)
	default:
		b.api, err = js.New(b.conn, timeout)
	}
	if err != nil {
		b.conn.Close()
		return nil, err
	}
	return b, nil
}

func (b *Binder) connectOptions() []nats.Option {
	return []nats.Option{
		nats.MaxReconnects(-1), nats.ReconnectWait(reconnectWait), nats.IgnoreAuthErrorAbort(), nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { b.logger.Warn("lost the NATS server; connecting again", "error", err) }),
		nats.ReconnectHandler(func(*nats.Conn) { b.logger.Info("connected to the NATS server again") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { b.logger.Warn("NATS error", "error", err) }),
	}
}

// Capabilities implements [binder.Binder].
func (b *Binder) Capabilities() binder.Capabilities { return capabilities }

// BindProducer implements [binder.Binder].
func (b *Binder) BindProducer(ctx context.Context, config binder.ProducerConfig) (binder.Producer, error) {
	if err := cmp.Or(b.consumers.Usable(ctx), config.Check(capabilities), checkSubject(config.Destination, subject.IsLiteral)); err != nil {
		return nil, err
	}
	return &producer{binder: b, subject: config.Destination}, nil
}

// BindConsumer implements [binder.Binder]. It runs one handler at a time unless
// the component's concurrency is "parallel".
func (b *Binder) BindConsumer(ctx context.Context, config binder.ConsumerConfig, handler binder.Handler) (binder.Consumer, error) {
	if err := cmp.Or(b.consumers.Usable(ctx), config.Check(capabilities), checkSubject(config.Destination, subject.ValidPattern)); err != nil {
		return nil, err
	}
	first, err := b.ensureDurable(ctx, config)
	if err != nil {
		return nil, err
	}
	return b.consumers.Start(newConsumer(b, config, first, handler).run)
}

// checkSubject also keeps a topic's name from reaching the server's own API.
func checkSubject(name string, valid func(string) bool) error {
	if !valid(name) || len(name) > maxSubjectBytes || strings.HasPrefix(name, "$") || strings.HasPrefix(name, nats.InboxPrefix) {
		return fmt.Errorf("%.100q cannot be used as a NATS subject", name)
	}
	return nil
}

// Close implements [binder.Binder].
func (b *Binder) Close(ctx context.Context) error {
	defer b.conn.Close()
	return b.consumers.Close(ctx)
}
