package sidecar

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/binder/remote"
	"example.com/tribus/internal/localbroker"
)

// A remoteBroker is a Broker in another process: the one at address or, if that
// is empty, the local one of dataDir. It is not safe for concurrent use.
type remoteBroker struct {
	address, dataDir string
	logger           *slog.Logger
	binder           *remote.Binder // nil until it is needed
}

func (b *remoteBroker) Connect(ctx context.Context, patience time.Duration) (binder.Binder, error) {
	switch {
	case b.binder != nil:
		return b.binder, nil
	case b.Chosen():
		b.binder = remote.New(b.address, b.logger)
	default:
		// Starting it may take longer than patience, or fail for a reason worth telling.
		if _, err := b.locate(ctx); err != nil {
			return nil, err
		}
		b.binder = remote.NewLocating(b.locate, b.logger)
	}

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		switch err := b.binder.Ping(ctx); {
		case err == nil:
			return b.binder, nil
		case ctx.Err() != nil:
			_ = b.close(ctx) // It has no consumers to wait for.
			return nil, err
		}
	}
}

func (b *remoteBroker) locate(ctx context.Context) (string, error) {
	return localbroker.Ensure(ctx, b.dataDir)
}

func (b *remoteBroker) Chosen() bool { return b.address != "" }

func (b *remoteBroker) String() string {
	if b.Chosen() {
		return "the Tribus broker at " + b.address
	}
	return fmt.Sprintf("the local Tribus broker, with its data in %s", b.dataDir)
}

func (b *remoteBroker) close(ctx context.Context) error {
	if b.binder == nil {
		return nil
	}
	defer func() { b.binder = nil }()
	return b.binder.Close(ctx)
}
