package sidecar

import (
	"io"
	"log/slog"
	"strings"

	"github.com/spf13/pflag"

	"example.com/tribus/internal/config"
)

// NewLogger returns the log that c asks for. Its first line lists those of c's
// flags that were given and have no effect.
func NewLogger(w io.Writer, c *config.Sidecar, flags *pflag.FlagSet) *slog.Logger {
	options := &slog.HandlerOptions{Level: c.LogLevel}
	logger := slog.New(slog.NewTextHandler(w, options))
	if c.LogAsJSON {
		logger = slog.New(slog.NewJSONHandler(w, options))
	}
	logger = logger.With("app_id", c.App.ID)
	if idle := config.IdleFlags(flags); len(idle) > 0 {
		logger.Info("these flags have no effect on pub/sub", "flags", strings.Join(idle, ","))
	}
	return logger
}
