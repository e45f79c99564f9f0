// Package binarytest builds the tribus binary and runs it, for tests that look at
// it from outside.
package binarytest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"

	// The test cache cannot see into "go build". This ties it to the product.
	_ "example.com/tribus/internal/cli"
)

// binary is the path of the tribus under test.
var binary string

// Main is a TestMain that builds the binary first, with the race detector if the
// tests have it.
func Main(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) (err error) {
	dir, err := os.MkdirTemp("", "tribus-binary")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	binary = filepath.Join(dir, "tribus.exe") // Windows needs the suffix, and the others do not mind.
	build := exec.Command("go", "build", "-buildvcs=false", fmt.Sprint("-race=", raceEnabled()), "-o", binary, "example.com/tribus/cmd/tribus")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build tribus: %w\n%s", err, output)
	}
	m.Run()
	return nil
}

func raceEnabled() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// Command returns a tribus that cannot see the user's data, Dapr folder or tokens,
// and that is killed if it outlasts the test.
func Command(t testing.TB, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 3*Patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, binary, args...)
	home := t.TempDir()
	cmd.Env = append(os.Environ(), "XDG_DATA_HOME="+home, "LocalAppData="+home, "DAPR_RUNTIME_PATH="+home,
		"DAPR_API_TOKEN=", "APP_API_TOKEN=", "NAMESPACE=", "TRIBUS_BROKER=", "TRIBUS_DATA=", "TRIBUS_CLUSTER_SECRET=", "TRIBUS_REPLACE_BROKERS=",
		"GORACE=halt_on_error=1 atexit_sleep_ms=0")
	return cmd
}
