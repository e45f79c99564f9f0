//go:build unix

package e2e

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
)

// serveFromFile also returns a function that rewrites the configuration file,
// sends SIGHUP and waits for a text in the log.
func serveFromFile(t *testing.T, settings string) (s *server, reload func(settings, logged string)) {
	file := filepath.Join(t.TempDir(), "tribus.yaml")
	must(t, os.WriteFile(file, []byte(settings), 0o600))
	s = serve(t, "--config", file)
	return s, func(settings, logged string) {
		t.Helper()
		must(t, os.WriteFile(file, []byte(settings), 0o600))
		s.signal(syscall.SIGHUP)
		s.Await(&s.Stderr, logged)
	}
}

func (s *server) expectVarz(want string) {
	s.t.Helper()
	if _, varz := s.call("admin", "GET", "/varz", ""); !strings.Contains(strings.Join(strings.Fields(varz), ""), want) {
		s.t.Errorf("/varz lacks %s: %s", want, varz)
	}
}

func TestSIGHUPMovesTheConnectionLimit(t *testing.T) {
	t.Parallel()
	s, reload := serveFromFile(t, "nats-max-connections: 2")
	oldest, dropped := s.connectNATS(nats.NoReconnect()), make(chan error, 2)
	s.connectNATS(nats.NoReconnect(), nats.ClosedHandler(func(c *nats.Conn) { dropped <- c.LastError() }))

	reload("nats-max-connections: 1", "setting=nats-max-connections value=1")
	if err := receive(t, "the newest connection's end", dropped); !errors.Is(err, nats.ErrMaxConnectionsExceeded) {
		t.Errorf("it ended with %v", err)
	}
	must(t, oldest.FlushTimeout(patience))
	s.expectVarz(`"max_connections":1,`)

	reload("nats-max-connections: 2", "setting=nats-max-connections value=2")
	reload("", "setting=nats-max-connections value=65536")
	s.connectNATS()
	s.connectNATS()
}

func TestSIGHUPChangesTheLogLevelAndNamesTheRest(t *testing.T) {
	t.Parallel()
	s, reload := serveFromFile(t, "log-level: error")
	reload("log-level: debug\nnats-max-payload: 1KiB", `needs a restart" setting=nats-max-payload`)
	s.connectNATS().Close()
	s.Await(&s.Stderr, "NATS connection ended")
	s.expectVarz(`"max_payload":1048576,`)
}

func TestSIGHUPWithABadFileChangesNothing(t *testing.T) {
	t.Parallel()
	s, reload := serveFromFile(t, "log-level: error\nnats-max-connections: 5")
	reload("nats-max-connections: 1\ncolour: red", "line 2: unknown setting")
	reload("nats-max-connections: 1\nnats-ping-max: 0", "--nats-ping-max must be more than 0")
	s.expectVarz(`"max_connections":5,`)
}

func TestSIGHUPWithoutAFileIsIgnored(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.signal(syscall.SIGHUP)
	s.Await(&s.Stderr, "no --config file to reload")
	s.expectHealth(http.StatusOK)
}
