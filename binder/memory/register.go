package memory

import (
	"context"
	"log/slog"

	"example.com/tribus/binder"
)

func init() {
	binder.Register(func(_ context.Context, _ map[string]string, logger *slog.Logger) (*Binder, error) {
		return New(logger), nil
	}, "pubsub.in-memory")
}
