//go:build interop

package rocketmq

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// patience is how long a test waits for something that must happen. A client
// may need one route poll of 30 s, and then one rebalance of 20 s, at each step.
const patience = 6 * time.Minute

// command returns a program that is led to s, and that writes nothing to the user's home.
func (s server) command(ctx context.Context, home, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), "NAMESRV_ADDR="+s.nameServer, "GRPC_ADDR="+s.grpc, "HOME="+home, "ROCKETMQ_HOME="+home)
	return cmd
}

// java returns a JVM, tuned to start quickly, with a Maven module's class path.
func (s server) java(ctx context.Context, t *testing.T, module string, args ...string) *exec.Cmd {
	t.Helper()
	dependencies, err := os.ReadFile(filepath.Join(module, "target", "classpath"))
	if err != nil {
		t.Fatalf(`run "make" to compile the programs: %v`, err)
	}
	home := t.TempDir()
	return s.command(ctx, home, "java", slices.Concat([]string{
		"-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", "-Duser.home=" + home, "-Djava.io.tmpdir=" + home,
		"-cp", filepath.Join(module, "target", "classes") + string(os.PathListSeparator) + string(dependencies),
	}, args)...)
}

// bounded returns a context for a program that should end by itself.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// mqadmin runs one command of that tool, and returns what it printed.
func (s server) mqadmin(t *testing.T, command string) string {
	t.Helper()
	args := append([]string{"org.apache.rocketmq.tools.command.MQAdminStartup"}, strings.Fields(command)...)
	var output []byte
	var err error
	// The tool waits a fixed 5 s for an answer, which a busy machine can take.
	eventually(t, "mqadmin has an answer", func() bool {
		output, err = s.java(bounded(t), t, "java/v5", args...).CombinedOutput()
		timedOut := strings.Contains(string(output), "RemotingTimeoutException")
		if timedOut {
			t.Logf("mqadmin %s: %s", command, output)
		}
		return !timedOut
	})
	// The tool reports failure only by a stack trace.
	if err != nil || strings.Contains(string(output), "\tat ") {
		t.Fatalf("mqadmin %s: %v\n%s", command, err, output)
	}
	return string(output)
}

// uniqueName keeps runs apart on a server that outlives them.
func uniqueName() string { return "run-" + rand.Text()[:10] }

// eventually polls for a change in another process.
func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for tick := time.Tick(50 * time.Millisecond); !happened(); <-tick {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
