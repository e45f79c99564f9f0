//go:build interop

package interop

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"example.com/tribus/internal/binarytest"
)

// TestCLI runs the scripts in testdata. Each gets a fresh environment and a
// scratch home, so the CLI never sees the user's contexts.
func TestCLI(t *testing.T) {
	tools, err := filepath.Abs(".tools/bin")
	must(t, err)
	testscript.Run(t, testscript.Params{
		Dir:  "testdata",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"eventually": eventually, "random": random},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, serve(env.T().(testing.TB))...)
			env.Setenv("PATH", tools+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("NATS_TIMEOUT", "30s")
			for _, folder := range []string{"HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"} {
				env.Setenv(folder, env.WorkDir)
			}
			return nil
		},
	})
}

// eventually is the script command "eventually PATTERN PROGRAM ARGS...". It runs
// the program again and again until its output matches.
func eventually(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: eventually PATTERN PROGRAM ARGS...")
	}
	pattern, err := regexp.Compile("(?m)" + args[0])
	ts.Check(err)
	binarytest.Eventually(ts, "the output matches "+args[0], func() bool {
		return ts.Exec(args[1], args[2:]...) == nil && pattern.MatchString(ts.ReadFile("stdout"))
	})
}

// random is the script command "random FILE BYTES". It writes a file that does
// not compress.
func random(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 2 {
		ts.Fatalf("usage: random FILE BYTES")
	}
	size, err := strconv.Atoi(args[1])
	ts.Check(err)
	content := make([]byte, size)
	_, err = rand.NewChaCha8([32]byte{}).Read(content)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), content, 0o600))
}
