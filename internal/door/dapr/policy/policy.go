// Package policy carries out Dapr's Resiliency policies, and evaluates the CEL
// conditions of circuit breakers and routing rules.
package policy

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"example.com/tribus/internal/door/dapr/resource"
)

// Dapr's exponential retries have these fixed parameters.
const (
	firstInterval = 500 * time.Millisecond
	giveUpAfter   = 15 * time.Minute
)

// A Policy governs the calls of one component in one direction.
type Policy struct {
	timeout time.Duration
	retry   *resource.Retry
	breaker *breaker
}

// New returns the policy that spec describes. Its error is a *yamlfile.Error.
func New(spec resource.Policy, logger *slog.Logger) (*Policy, error) {
	p := &Policy{timeout: spec.Timeout, retry: spec.Retry}
	if spec.Breaker == nil {
		return p, nil
	}
	var err error
	if p.breaker, err = newBreaker(*spec.Breaker, logger); err != nil {
		return nil, spec.Breaker.At.Errorf("%v", err)
	}
	return p, nil
}

// An Outcome is what an attempt says about the health of what was called.
type Outcome int

// The outcomes. An attempt that never got as far as a call is Untried.
const (
	Succeeded Outcome = iota
	Failed
	Untried
)

// Try makes one attempt within the timeout. It returns ErrOpen instead if the
// circuit breaker forbids that.
func (p *Policy) Try(ctx context.Context, attempt func(context.Context) Outcome) error {
	var generation uint64
	if p.breaker != nil {
		var admitted bool
		if generation, admitted = p.breaker.admit(); !admitted {
			return fmt.Errorf("%w: %s", ErrOpen, p.breaker.spec.Name)
		}
	}
	if p.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, p.timeout)
		defer cancel()
	}
	if outcome := attempt(ctx); p.breaker != nil {
		p.breaker.record(generation, outcome)
	}
	return nil
}

// AwaitBreaker follows ErrOpen. It waits until Try is worth calling again, and
// reports false if ctx ends first.
func (p *Policy) AwaitBreaker(ctx context.Context) bool { return p.breaker.await(ctx) }

// Retries reports whether there is a retry policy.
func (p *Policy) Retries() bool { return p.retry != nil }

// A CodeError is a failure with a status code, which a retry policy can match.
type CodeError struct {
	GRPC bool // else HTTP
	Code int
	Err  error
}

func (e *CodeError) Error() string { return e.Err.Error() }
func (e *CodeError) Unwrap() error { return e.Err }

// RetryDelay returns how long to wait after that many attempts, of which the
// last failed with err. It reports false if there is to be no other.
func (p *Policy) RetryDelay(attempts int, err error) (time.Duration, bool) {
	r := p.retry
	if r == nil || r.MaxRetries >= 0 && attempts > r.MaxRetries || errors.Is(err, ErrOpen) {
		return 0, false
	}
	if coded, ok := errors.AsType[*CodeError](err); ok {
		codes := r.HTTPCodes
		if coded.GRPC {
			codes = r.GRPCCodes
		}
		if !codes.Match(coded.Code) {
			return 0, false
		}
	}
	if !r.Exponential {
		return r.Interval, true
	}
	return exponentialDelay(attempts, max(r.MaxInterval, time.Millisecond))
}

// exponentialDelay reckons the time spent from the count of attempts, since only
// that survives a restart or a move to another instance of the app.
func exponentialDelay(attempts int, maxInterval time.Duration) (time.Duration, bool) {
	interval := min(firstInterval, maxInterval)
	spent := interval
	for ; attempts > 1 && interval < maxInterval && spent <= giveUpAfter; attempts-- {
		interval = min(interval*3/2, maxInterval)
		spent += interval
	}
	if spent > giveUpAfter || int64(attempts-1) > int64((giveUpAfter-spent)/interval) {
		return 0, false
	}
	return interval/2 + rand.N(interval), true
}
