package dapr

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"example.com/tribus/internal/door/dapr/app"
)

func (h *HealthCheck) withDefaults() *HealthCheck {
	if h == nil {
		return nil
	}
	return &HealthCheck{
		Path:      cmp.Or(h.Path, "/healthz"),
		Interval:  cmp.Or(max(h.Interval, 0), 5*time.Second),
		Timeout:   cmp.Or(max(h.Timeout, 0), 500*time.Millisecond),
		Threshold: cmp.Or(max(h.Threshold, 0), 3),
	}
}

// A condition is what is known of the app's health.
type condition int

const (
	unchecked condition = iota
	healthy
	unhealthy
)

// appHealth is a condition that can be waited for.
type appHealth struct {
	mu      sync.Mutex
	now     condition
	changed chan struct{} // closed and replaced with each change
}

func (h *appHealth) get() (condition, <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.now, h.changed
}

func (h *appHealth) set(c condition) {
	h.mu.Lock()
	defer h.mu.Unlock()
	close(h.changed)
	h.now, h.changed = c, make(chan struct{})
}

// await reports false if ctx ends before the app is in that condition.
func (h *appHealth) await(ctx context.Context, wanted condition) bool {
	for {
		now, changed := h.get()
		if now == wanted {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

// monitor probes the app until ctx ends. An app is unhealthy until its first success.
func (h *appHealth) monitor(ctx context.Context, client app.Client, check *HealthCheck, logger *slog.Logger) {
	for failures := 0; ; {
		probe, cancel := context.WithTimeout(ctx, check.Timeout)
		err := client.CheckHealth(probe, check.Path)
		cancel()
		if failures++; err == nil {
			failures = 0
		}
		switch now, _ := h.get(); {
		case ctx.Err() != nil:
		case err == nil && now != healthy:
			logger.Info("the app is healthy")
			h.set(healthy)
		case err != nil && (now == unchecked || now == healthy && failures >= check.Threshold):
			logger.Warn("the app is unhealthy, so its messages wait", "error", err)
			h.set(unhealthy)
		}
		if !sleep(ctx, check.Interval) {
			return
		}
	}
}
