package redis

import (
	"context"
	"errors"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

// longestDelay is the idle time at which a failed entry is due.
const longestDelay = 24 * time.Hour

// A group has the commands on one group's pending entries.
type group struct {
	client       goredis.UniversalClient
	stream, name string
}

// retrying names the consumer that has the failed entries.
func (g group) retrying() string { return g.name + "-retry" }

func (g group) create(ctx context.Context) error {
	err := g.client.XGroupCreateMkStream(ctx, g.stream, g.name, "0").Err()
	if goredis.HasErrorPrefix(err, "BUSYGROUP") {
		return nil
	}
	return err
}

// isGone reports whether err says that the stream or the group no longer exists.
func isGone(err error) bool {
	return goredis.HasErrorPrefix(err, "NOGROUP") || goredis.HasErrorPrefix(err, "UNBLOCKED")
}

// pending lists a consumer's entries that have been idle for so long.
func (g group) pending(ctx context.Context, consumer string, idle time.Duration, start string, count int) ([]goredis.XPendingExt, error) {
	return g.client.XPendingExt(ctx, &goredis.XPendingExtArgs{
		Stream: g.stream, Group: g.name, Consumer: consumer, Idle: idle, Start: start, End: "+", Count: int64(count),
	}).Result()
}

// claim takes those of the entries that are still idle for so long. It returns
// what it got even with an error.
func (g group) claim(ctx context.Context, entries []goredis.XPendingExt, idle time.Duration) (claimed []job, err error) {
	// One command each, since Redis 6 answers for a trimmed entry with a null that has no id.
	pipe := g.client.Pipeline()
	answers := make([]*goredis.XMessageSliceCmd, len(entries))
	for i, entry := range entries {
		answers[i] = pipe.XClaim(ctx, &goredis.XClaimArgs{Stream: g.stream, Group: g.name, Consumer: g.name, MinIdle: idle, Messages: []string{entry.ID}})
	}
	_, _ = pipe.Exec(ctx) // Each command keeps its own error.
	for i, answer := range answers {
		switch got, failure := answer.Result(); {
		case errors.Is(failure, goredis.Nil):
			err = g.client.XAck(ctx, g.stream, g.name, entries[i].ID).Err()
		case failure != nil:
			err = failure
		case len(got) == 1:
			claimed = append(claimed, job{entry: got[0], attempt: int(entries[i].RetryCount) + 1, claimed: true})
		}
	}
	return claimed, err
}

// A failure is an entry that is to come again.
type failure struct {
	id       string
	attempts int
	due      time.Time
}

// settle acknowledges, postpones and renews entries, in one round trip.
func (g group) settle(ctx context.Context, finished []string, failed []failure, running []string) error {
	pipe := g.client.Pipeline()
	if len(finished) > 0 {
		pipe.XAck(ctx, g.stream, g.name, finished...)
	}
	for _, f := range failed {
		idle := longestDelay - min(max(time.Until(f.due), 0), longestDelay)
		pipe.Do(ctx, "xclaim", g.stream, g.name, g.retrying(), 0, f.id, "idle", idle.Milliseconds(), "retrycount", f.attempts, "justid")
	}
	if len(running) > 0 {
		pipe.XClaimJustID(ctx, &goredis.XClaimArgs{Stream: g.stream, Group: g.name, Consumer: g.name, Messages: running})
	}
	if _, err := pipe.Exec(ctx); !isGone(err) {
		return err
	}
	return nil
}
