package tribus

import (
	"context"
	"io"
	"log/slog"
)

// TB is what [StartTest] needs of a testing.TB. Naming that would link package testing
// into programs.
type TB interface {
	Helper()
	TempDir() string
	Output() io.Writer
	Context() context.Context
	Cleanup(func())
	Error(args ...any)
	Fatal(args ...any)
}

// StartTest starts an empty broker of the test's own, and closes it when the test ends.
// Its warnings go to the test's log, and a failure fails the test.
func StartTest(t TB, options ...Option) *Broker {
	t.Helper()
	warnings := Logger(slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})))
	b, err := Start(t.TempDir(), append([]Option{warnings}, options...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		// The context has ended by now, so a handler that a failed test left stuck is cancelled.
		_ = b.binder.Close(t.Context())
		if err := b.server.Shutdown(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return b
}
