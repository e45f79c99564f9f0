// Package e2e tests the built tribus binary from outside, with real clients.
package e2e

import (
	"os"
	"strings"
	"testing"

	"example.com/tribus/internal/binarytest"
)

const patience = binarytest.Patience

// TestMain is also the app that the tests of "tribus run" start.
func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == actAsApp {
		os.Exit(playApp(os.Args[2], os.Args[3:]))
	}
	binarytest.Main(m)
}

// run runs tribus to its end.
func run(t *testing.T, stdin string, args ...string) binarytest.Outcome {
	t.Helper()
	cmd := binarytest.Command(t, args...)
	cmd.Stdin = strings.NewReader(stdin)
	return binarytest.Spawn(t, cmd).Wait()
}

// spawn runs tribus in the background.
func spawn(t *testing.T, args ...string) *binarytest.Process {
	t.Helper()
	return binarytest.Spawn(t, binarytest.Command(t, args...))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func receive[T any](t *testing.T, what string, c <-chan T) T {
	t.Helper()
	return binarytest.Receive(t, what, c)
}
