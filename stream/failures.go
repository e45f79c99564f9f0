package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/tribus/binder"
)

// The headers of a dead letter. The broker's own dead letters have them too.
const (
	DeadLetterTopic    = deadLetterPrefix + "Topic"
	DeadLetterGroup    = deadLetterPrefix + "Group"
	DeadLetterAttempts = deadLetterPrefix + "Attempts"
	DeadLetterReason   = deadLetterPrefix + "Reason"

	deadLetterPrefix = "Tribus-Dead-Letter-"
)

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks a handler's error as one that no retry can cure, so the message is
// dead-lettered at once. If the consumer has no dead letters, it is retried like any
// other. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

// RetryAfter is a handler's error that chooses the wait before the next attempt.
func RetryAfter(delay time.Duration, err error) error { return binder.RetryAfter(delay, err) }

// failures decides what becomes of the messages that one consumer fails.
type failures struct {
	logger      *slog.Logger
	config      ConsumerConfig
	deadLetters binder.Producer // nil if there are none
	hasHeaders  bool
}

func bindFailures(ctx context.Context, a *App, name string, c ConsumerConfig) (f *failures, err error) {
	f = &failures{logger: a.logger.With("consumer", name), config: c, hasHeaders: a.binder.Capabilities().Has(binder.Headers)}
	if c.DeadLetter == "" {
		return f, nil
	}
	if f.deadLetters, err = a.binder.BindProducer(ctx, binder.ProducerConfig{Destination: c.DeadLetter}); err != nil {
		return nil, fmt.Errorf("deadLetter: %w", err)
	}
	return f, nil
}

// settle returns nil if the message is safely a dead letter, and otherwise its failure.
func (f *failures) settle(ctx context.Context, d *binder.Delivery, failure error) error {
	if ctx.Err() != nil {
		return failure // The handler was cut short, which is not the message's fault.
	}
	logger := f.logger.With("id", d.ID, "attempt", d.Attempt, "error", failure)
	_, isPermanent := errors.AsType[permanentError](failure)
	if f.deadLetters == nil || !isPermanent && d.Attempt < cmp.Or(f.config.MaxAttempts, defaultMaxAttempts) {
		logger.Warn("a handler failed; its message will come again")
		return failure
	}
	if err := f.deadLetters.Publish(ctx, f.deadLetter(d, failure)); err != nil {
		logger.Error("a handler failed, and so did its dead letter; the message will come again", "cause", err)
		return failure
	}
	logger.Error("a handler failed; its message is now a dead letter", "to", f.config.DeadLetter)
	return nil
}

func (f *failures) deadLetter(d *binder.Delivery, failure error) *binder.Message {
	if !f.hasHeaders {
		return &binder.Message{Moved: true, Body: d.Body}
	}
	reason, _, _ := strings.Cut(failure.Error(), "\n")
	headers := slices.DeleteFunc(slices.Clone(d.Headers), func(h binder.Header) bool { return strings.HasPrefix(h.Name, deadLetterPrefix) })
	return &binder.Message{Moved: true, Key: d.Key, ContentType: d.ContentType, Body: d.Body, Headers: append(headers,
		binder.Header{Name: DeadLetterTopic, Value: d.Destination},
		binder.Header{Name: DeadLetterGroup, Value: f.config.Group},
		binder.Header{Name: DeadLetterAttempts, Value: strconv.Itoa(d.Attempt)},
		binder.Header{Name: DeadLetterReason, Value: fmt.Sprintf("%.256s", reason)},
	)}
}
