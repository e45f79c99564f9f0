//go:build interop

package interop

import (
	"flag"
	"os/exec"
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
	urls := binarytest.ServeUpstream(t, "nats-server", t.TempDir()).URLs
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
