// Package e2e tests the built tribus binary from outside, with real clients.
package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	// The test cache cannot see into "go build". This ties it to the product.
	_ "example.com/tribus/internal/cli"
)

// patience is how long a test waits for something that must happen.
const patience = time.Minute

// binary is the path of the tribus under test.
var binary string

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) (err error) {
	dir, err := os.MkdirTemp("", "tribus-e2e")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	binary = filepath.Join(dir, "tribus.exe") // Windows needs the suffix, and the others do not mind.
	build := exec.Command("go", "build", "-buildvcs=false", fmt.Sprint("-race=", raceEnabled()), "-o", binary, "../cmd/tribus")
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

// command returns a tribus that cannot see the user's data folder or tokens, and
// that is killed if it outlasts the test.
func command(t *testing.T, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 3*patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, binary, args...)
	home := t.TempDir()
	cmd.Env = append(os.Environ(), "XDG_DATA_HOME="+home, "LocalAppData="+home, "DAPR_API_TOKEN=", "APP_API_TOKEN=",
		"GORACE=halt_on_error=1 atexit_sleep_ms=0")
	return cmd
}

// An outcome is how a command ended.
type outcome struct {
	status         int
	stdout, stderr string
}

func run(t *testing.T, stdin string, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := command(t, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func (o outcome) expectOutput(t *testing.T, want string) {
	t.Helper()
	if o.status != 0 || o.stdout != want {
		t.Errorf("got status %d and output %q (stderr %q), want 0 and %q", o.status, o.stdout, o.stderr, want)
	}
}

func (o outcome) expectFailure(t *testing.T, status int, text string) {
	t.Helper()
	if o.status != status || !strings.Contains(o.stderr, text) {
		t.Errorf("got status %d and stderr %q, want %d and %q", o.status, o.stderr, status, text)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually polls for a change in another process that sends no event.
func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for tick := time.Tick(10 * time.Millisecond); !happened(); <-tick {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func receive[T any](t *testing.T, what string, c <-chan T) T {
	t.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(patience):
		t.Fatalf("gave up waiting for %s", what)
		panic("unreachable")
	}
}
