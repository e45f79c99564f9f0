package binder

import (
	"context"
	"errors"
	"time"
)

// A Handler processes one message. Returning nil acknowledges it, and an error
// brings it back: after the consumer's backoff, unless the error is or wraps a
// [*RetryError] or [ErrHandedBack]. The delivery and its slices are valid only
// until the handler returns.
type Handler func(ctx context.Context, d *Delivery) error

// ErrHandedBack is for a handler that could not try a message, through no fault
// of the message. It is offered again at once, and the attempt is not counted if
// the broker can avoid it. A consumer that will go on handing messages back
// should be closed, so that others get them.
var ErrHandedBack = errors.New("message handed back")

// A RetryError is a handler's failure that chooses the delay before the next
// attempt.
type RetryError struct {
	After time.Duration
	Err   error
}

// RetryAfter returns a [*RetryError].
func RetryAfter(delay time.Duration, err error) error { return &RetryError{After: delay, Err: err} }

func (e *RetryError) Error() string {
	if e.Err == nil {
		return "retry after " + e.After.String()
	}
	return e.Err.Error()
}

func (e *RetryError) Unwrap() error { return e.Err }

// DelayAfter returns how long a message waits after an attempt that failed with
// err: as long as err asks for, or else what b says.
func (b Backoff) DelayAfter(attempt int, err error) time.Duration {
	if errors.Is(err, ErrHandedBack) {
		return 0
	}
	if retry, ok := errors.AsType[*RetryError](err); ok {
		return max(retry.After, 0)
	}
	return b.Delay(attempt)
}
