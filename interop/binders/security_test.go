//go:build interop

package binders

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/tribus/binder"
	"example.com/tribus/internal/binarytest"
)

// writeFile returns the file's path.
func writeFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// with returns the broker with more metadata, given as keys and values.
func (b broker) with(pairs ...string) broker {
	b.Metadata = maps.Clone(b.Metadata)
	for i := 0; i < len(pairs); i += 2 {
		b.Metadata[pairs[i]] = pairs[i+1]
	}
	return b
}

// expectExchange sends a message there and back.
func expectExchange(t *testing.T, b broker) {
	t.Helper()
	opened, got := b.corner(t).Connect(), newTally()
	got.consume(t, opened, "g")
	must(t, errors.Join(ordersProducer(t, opened).PublishAll(t.Context(), numbers(0, 1))...))
	got.await(t, 0, 1)
}

// wrongSecret is a password or token that no server takes, and that no error may quote.
const wrongSecret = "wrong-secret"

// expectRefusal checks that the binder does not open, and that the error has text.
func expectRefusal(t *testing.T, b broker, text string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), binarytest.Patience)
	defer cancel()
	opened, err := binder.Open(ctx, b.Type, b.Metadata, nil)
	if err == nil {
		must(t, opened.Close(ctx))
		t.Errorf("it opened, want an error with %q", text)
	} else if !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), wrongSecret) {
		t.Errorf("got %q, want an error with %q and no secret", err, text)
	}
}
