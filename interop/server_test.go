//go:build interop

package interop

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"example.com/tribus/internal/binarytest"
)

var upstream = flag.Bool("upstream", false,
	"check the tests themselves, against the nats-server and nats-streaming-server on PATH")

func TestMain(m *testing.M) { binarytest.Main(m) }

// serve starts an empty server on loopback, and returns the environment
// variables that lead a client to it.
func serve(t testing.TB) []string {
	start := serveTribus
	if *upstream {
		start = serveUpstream
	}
	nats, websocket := start(t)
	return []string{"NATS_URL=" + nats, "NATS_WEBSOCKET_URL=" + websocket}
}

func serveTribus(t testing.TB) (nats, websocket string) {
	args := binarytest.ServeArgs("--data", t.TempDir(), "--nats-websocket-port", "0")
	s := binarytest.Serve(t, binarytest.Command(t, args...))
	return "nats://" + s.Addresses["nats"], "ws://" + s.Addresses["nats-websocket"]
}

func serveUpstream(t testing.TB) (nats, websocket string) {
	dir := t.TempDir()
	config := filepath.Join(dir, "nats.conf")
	must(t, os.WriteFile(config, []byte(`listen: "127.0.0.1:-1", websocket {listen: "127.0.0.1:-1", no_tls: true}`), 0o600))
	server := binarytest.Spawn(t, exec.Command("nats-server", "--config", config, "--jetstream", "--store_dir", dir, "--ports_file_dir", dir))

	var urls struct{ NATS, WebSocket []string }
	binarytest.Eventually(t, "nats-server is ready", func() bool {
		server.ExpectRunning()
		text, err := os.ReadFile(filepath.Join(dir, fmt.Sprintf("nats-server_%d.ports", server.Cmd.Process.Pid)))
		return err == nil && json.Unmarshal(text, &urls) == nil
	})
	streaming := binarytest.Spawn(t, exec.Command("nats-streaming-server", "--nats_server", urls.NATS[0]))
	streaming.Await(&streaming.Stderr, "Streaming Server is ready")
	return urls.NATS[0], urls.WebSocket[0]
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
