package door

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestThrottleLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		logger := ThrottleLog(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})))
		for client := range 25 {
			own := logger.With("client", client).WithGroup("request")
			own.Debug("detail")
			own.Info("notice")
			own.Warn("garbage")
			own.Error("failure")
		}
		logger.Warn("rare")
		time.Sleep(throttlePeriod)
		logger.Warn("garbage")
		logger.Warn("garbage")

		for text, want := range map[string]int{
			"detail": 25, "notice": 10, "garbage": 12, "failure": 25, "rare": 1, "suppressed": 1, "msg=garbage suppressed=15\n": 1,
		} {
			if got := strings.Count(log.String(), text); got != want {
				t.Errorf("%q was logged %d times, want %d", text, got, want)
			}
		}
	})
}
