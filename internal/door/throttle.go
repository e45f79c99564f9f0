package door

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	throttleLines  = 10
	throttlePeriod = time.Minute
)

// ThrottleLog returns a logger that clients cannot flood. Of the notices and
// warnings that share a message, which must be a constant, it passes ten a
// minute. The next that passes says in "suppressed" how many did not. Errors,
// which are the server's own, and debug lines always pass.
func ThrottleLog(logger *slog.Logger) *slog.Logger {
	return slog.New(throttled{logger.Handler(), &throttle{quotas: make(map[string]quota)}})
}

// throttled shares its throttle with the handlers made from it, such as one for
// each connection.
type throttled struct {
	slog.Handler
	throttle *throttle
}

func (h throttled) WithAttrs(attrs []slog.Attr) slog.Handler {
	return throttled{h.Handler.WithAttrs(attrs), h.throttle}
}

func (h throttled) WithGroup(name string) slog.Handler {
	return throttled{h.Handler.WithGroup(name), h.throttle}
}

func (h throttled) Handle(ctx context.Context, r slog.Record) error {
	if r.Level >= slog.LevelInfo && r.Level < slog.LevelError {
		passes, suppressed := h.throttle.admit(r.Message, r.Time)
		if !passes {
			return nil
		}
		if suppressed > 0 {
			r = r.Clone()
			r.Add("suppressed", suppressed)
		}
	}
	return h.Handler.Handle(ctx, r)
}

type throttle struct {
	mu     sync.Mutex
	quotas map[string]quota // by message
}

type quota struct {
	since time.Time
	lines int // passed or not
}

func (t *throttle) admit(message string, now time.Time) (passes bool, suppressed int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	q := t.quotas[message]
	if now.Sub(q.since) >= throttlePeriod {
		suppressed, q = max(q.lines-throttleLines, 0), quota{since: now}
	}
	q.lines++
	t.quotas[message] = q
	return q.lines <= throttleLines, suppressed
}
