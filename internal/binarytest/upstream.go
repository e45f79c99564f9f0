package binarytest

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// An Upstream is a real nats-server that is ready.
type Upstream struct {
	*Process
	URLs struct{ NATS, WebSocket []string }
}

// ServeUpstream runs program, which is a nats-server, on loopback with JetStream's
// data in dir, and waits until it is ready.
func ServeUpstream(t testing.TB, program, dir string) *Upstream {
	t.Helper()
	scratch := t.TempDir()
	config := filepath.Join(scratch, "nats.conf")
	if err := os.WriteFile(config, []byte(`listen: "127.0.0.1:-1", websocket {listen: "127.0.0.1:-1", no_tls: true}`), 0o600); err != nil {
		t.Fatal(err)
	}
	s := &Upstream{Process: Spawn(t, exec.Command(program, "--config", config, "--jetstream", "--store_dir", dir, "--ports_file_dir", scratch))}
	Eventually(t, "nats-server is ready", func() bool {
		s.ExpectRunning()
		text, err := os.ReadFile(filepath.Join(scratch, fmt.Sprintf("nats-server_%d.ports", s.Cmd.Process.Pid)))
		return err == nil && json.Unmarshal(text, &s.URLs) == nil
	})
	return s
}
