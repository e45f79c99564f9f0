package running

import (
	"log/slog"
	"sync/atomic"
	"time"
)

// Warnings logs one failure a second, since an outage fails every request.
type Warnings struct {
	Logger *slog.Logger
	last   atomic.Int64 // Unix seconds
}

// Warn logs what failed, unless something has been logged within this second.
func (w *Warnings) Warn(what string, err error) {
	if now := time.Now().Unix(); w.last.Swap(now) != now {
		w.Logger.Warn(what, "error", err)
	}
}
