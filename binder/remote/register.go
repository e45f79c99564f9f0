package remote

import (
	"context"
	"log/slog"

	"example.com/tribus/binder"
	"example.com/tribus/binder/metadata"
)

func init() { binder.Register(open, "pubsub.tribus") }

// open connects to the admin port that the metadata "address" names, or one of a list.
func open(ctx context.Context, values map[string]string, logger *slog.Logger) (*Binder, error) {
	r := metadata.NewReader(values)
	address := r.Required("address")
	if err := r.Err(); err != nil {
		return nil, err
	}
	b := New(address, logger)
	for {
		err := b.Ping(ctx)
		if err == nil {
			return b, nil
		}
		if ctx.Err() != nil {
			_ = b.Close(ctx) // It has no consumers, so it cannot fail.
			return nil, err
		}
	}
}
