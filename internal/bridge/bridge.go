// Package bridge copies topics from one broker to another, at least once and resumably.
//
// Between two brokers that both speak RocketMQ, or both JetStream, it is a mirror: it
// reads queues by position, and carries the groups along. Between any others it is a
// relay: a consumer on one binder and a producer on the other.
//
// Invariants of a mirror:
//  1. It changes nothing at the source.
//  2. Each copy is marked with its original's position, and is stored only after all
//     earlier ones of its queue. So the last mark at the destination says where to go
//     on, and there is no other state.
//  3. A group at the destination only moves forward, and only over copies of messages
//     that it has finished at the source.
package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"time"
)

// DefaultName is that of a bridge that is given none.
const DefaultName = "tribus-bridge"

// Options describe a bridge.
type Options struct {
	From, To Endpoint
	// Topics is empty for all of them, which only a mirror can find.
	Topics []string
	// Name is a relay's group at the source, and is in a mirror's marks.
	Name string
	// Follow goes on until the context ends.
	Follow bool
	// MessagesOnly makes a relay of what could be a mirror.
	MessagesOnly bool
	// Patience is how long failures are retried while nothing is copied, unless following.
	Patience time.Duration
	Logger   *slog.Logger

	// Idle is how long a relay's source must be quiet to count as drained.
	Idle time.Duration
	// Concurrency is how many keys a relay copies at once.
	Concurrency int
	// DropHeaders lets a relay write to a broker that takes only bodies.
	DropHeaders bool
}

// A Bridge is one run.
type Bridge struct {
	opts     Options
	progress *progress
}

var validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// New checks the options, and connects to nothing.
func New(opts Options) (*Bridge, error) {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	mode := ModeRelay
	if !opts.MessagesOnly && opts.From.Type == opts.To.Type && (opts.From.Type == typeRocketMQ || opts.From.Type == typeJetStream) {
		mode = ModeMirror
	}
	switch {
	case !validName.MatchString(opts.Name):
		return nil, fmt.Errorf("the name %.100q is not 1 to 64 letters, digits, - and _", opts.Name)
	case opts.From.same(opts.To):
		return nil, errSameBroker
	case mode == ModeRelay && len(opts.Topics) == 0:
		return nil, errors.New("name the topics: all can be found only from RocketMQ to RocketMQ, and from JetStream to JetStream")
	}
	return &Bridge{opts, newProgress(mode)}, nil
}

var errSameBroker = errors.New("the source and the destination are the same broker")

// connectTimeout bounds reaching each broker at the start.
const connectTimeout = 15 * time.Second

// Run copies the backlog, and then follows if it is to. It returns the context's error
// if that ends first. After any error another run goes on where this one stopped.
func (b *Bridge) Run(ctx context.Context) error {
	run := b.relay
	if b.progress.mode == ModeMirror {
		run = b.mirror
	}
	err := run(ctx)
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	b.progress.finish()
	return nil
}

// Report says how far Run has come. It may be called at any time.
func (b *Bridge) Report() Report { return b.progress.report() }

// A lasting failure is one that trying again cannot mend.
type lasting struct{ error }

func (e lasting) Unwrap() error { return e.error }

func lastingf(format string, args ...any) error { return lasting{fmt.Errorf(format, args...)} }

// insist calls try until it succeeds, fails for good, or has run out of patience.
func (b *Bridge) insist(ctx context.Context, try func() error) error {
	const firstPause, longestPause = 100 * time.Millisecond, 5 * time.Second
	var failingSince time.Time
	for pause, copied := firstPause, int64(-1); ; pause = min(2*pause, longestPause) {
		err := try()
		if _, hopeless := errors.AsType[lasting](err); err == nil || hopeless || ctx.Err() != nil {
			return err
		}
		if now := b.progress.copied(); now != copied {
			failingSince, pause, copied = time.Now(), firstPause, now
		}
		if !b.opts.Follow && time.Since(failingSince) >= b.opts.Patience {
			return err
		}
		b.opts.Logger.Warn("trying again", "error", err)
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
