//go:build interop

package interop

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"example.com/tribus/internal/binarytest"
)

func TestJavaScript(t *testing.T) {
	sources, err := filepath.Glob("javascript/dist/*.test.js")
	must(t, err)
	if len(sources) == 0 {
		t.Fatal(`nothing is compiled: run "make interop"`)
	}
	for _, source := range sources {
		t.Run(filepath.Base(source), func(t *testing.T) {
			runSuite(t, ".", "node", "--experimental-websocket", "--enable-source-maps", "--test-force-exit", "--test-reporter=spec", source)
		})
	}
}

func TestPython(t *testing.T) {
	runSuite(t, "python", "../.tools/venv/bin/python", "-m", "unittest", "--verbose")
}

func TestJava(t *testing.T) {
	runSuite(t, "java", "mvn", "--batch-mode", "--no-transfer-progress", "surefire:test")
}

// runSuite runs a language's own test runner against a server of its own.
func runSuite(t *testing.T, dir, runner string, args ...string) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*binarytest.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, runner, args...)
	cmd.WaitDelay = time.Second // Maven's child may hold the output open.
	cmd.Dir, cmd.Env = dir, append(os.Environ(), serve(t)...)
	cmd.Stdout = t.Output()
	cmd.Stderr = cmd.Stdout
	must(t, cmd.Run())
}
