package binder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
)

// ErrUnknownType is wrapped by the error for a component type with no binder.
var ErrUnknownType = errors.New("there is no binder")

type opener func(context.Context, map[string]string, *slog.Logger) (Binder, error)

var registry = struct {
	sync.Mutex
	byType map[string]opener
}{byType: make(map[string]opener)}

// Register makes [Open] call open for each of the given Dapr component types, such
// as "pubsub.redis". A binder's package calls it from init, as a database/sql
// driver does, so a program links only the clients that it imports. It panics if
// a type is taken.
//
// The context of open covers connecting alone, and its logger is never nil.
func Register[B Binder](open func(ctx context.Context, metadata map[string]string, logger *slog.Logger) (B, error), types ...string) {
	registry.Lock()
	defer registry.Unlock()
	for _, name := range types {
		name = strings.ToLower(name)
		if registry.byType[name] != nil {
			panic("binder: " + name + " is registered twice")
		}
		registry.byType[name] = func(ctx context.Context, metadata map[string]string, logger *slog.Logger) (Binder, error) {
			b, err := open(ctx, metadata, logger)
			if err != nil {
				return nil, err
			}
			return b, nil
		}
	}
}

// Open connects to the broker that a Dapr component's type and metadata name. It
// fails if the broker does not answer before ctx ends. From then on the binder
// reconnects by itself. The logger may be nil.
func Open(ctx context.Context, componentType string, metadata map[string]string, logger *slog.Logger) (Binder, error) {
	registry.Lock()
	open := registry.byType[strings.ToLower(componentType)]
	registry.Unlock()
	if open == nil {
		return nil, fmt.Errorf("%w for %s in this program, which has %s", ErrUnknownType, componentType, cmp.Or(strings.Join(Types(), ", "), "none"))
	}
	return open(ctx, metadata, cmp.Or(logger, slog.New(slog.DiscardHandler)))
}

// Types lists the registered component types, in order.
func Types() []string {
	registry.Lock()
	defer registry.Unlock()
	return slices.Sorted(maps.Keys(registry.byType))
}
