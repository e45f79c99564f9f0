package rocketmq

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
)

const idleVariable = "TRIBUS_TEST_IDLE"

func TestMain(m *testing.M) {
	if os.Getenv(idleVariable) != "" {
		stacks := make([]byte, 1<<20)
		// The first is this one.
		for _, stack := range strings.Split(string(stacks[:runtime.Stack(stacks, true)]), "\n\n")[1:] {
			if !strings.Contains(stack, "go-cache.runJanitor") {
				fmt.Println(stack)
			}
		}
		return
	}
	// The suite mostly waits.
	_ = flag.Set("test.parallel", "32")
	m.Run()
}

// Every "tribus serve" links RocketMQ's client, and few use it. The client starts one
// goroutine that nothing outside it can stop: a cache's janitor, which wakes every ten minutes.
func TestLinkingTheClientStartsOnlyItsJanitor(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	home := t.TempDir()
	cmd := exec.Command(self)
	cmd.Dir, cmd.Env = home, append(os.Environ(), idleVariable+"=1", "HOME="+home, "USERPROFILE="+home, "TMPDIR="+home, "GOCOVERDIR="+t.TempDir())
	output, err := cmd.CombinedOutput()
	if files, _ := os.ReadDir(home); err != nil || len(output) > 0 || len(files) > 0 {
		t.Errorf("it ended with %v, left %v, and printed:\n%s", err, files, output)
	}
}
