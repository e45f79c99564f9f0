//go:build unix

package e2e

import (
	"errors"
	"io/fs"
	"net"
	"net/http"
	"os"
	"sync"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
)

func (s *server) signal(signal syscall.Signal) {
	s.t.Helper()
	must(s.t, s.Cmd.Process.Signal(signal))
}

func (s *server) expectCleanExit() {
	s.t.Helper()
	if got := s.Wait(); got.Status != 0 {
		s.t.Errorf("exit status %d", got.Status)
	}
	if _, err := os.Stat(s.PortsFile); !errors.Is(err, fs.ErrNotExist) {
		s.t.Errorf("the ports file is still there: %v", err)
	}
}

func TestSignalsStopAServerWithIdleClients(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		dir := t.TempDir()
		s := serve(t, "--data", dir)
		for _, address := range s.addresses {
			conn, err := net.Dial("tcp", address)
			must(t, err)
			t.Cleanup(func() { conn.Close() })
		}
		s.cli("", "pub", topic, "kept").ExpectOutput(t, "Stored in orders as sequence 1\n")
		follower := spawn(t, "sub", topic, "--server", s.addresses["admin"])
		follower.Await(&follower.Stdout, "kept")

		s.signal(signal)
		s.expectCleanExit()
		follower.Wait().ExpectFailure(t, 1, "the server is shutting down")
		serve(t, "--data", dir).cli("", "sub", topic, "-n", "1").ExpectOutput(t, "#1 orders kept\n")
	}
}

// drainingServer returns a server that has had SIGTERM while its Dapr app is in
// the middle of the message "slow". The handler returns on finish.
func drainingServer(t *testing.T) (s *server, app inbox, flags []string, finish func()) {
	app, finished := newInbox("Dapr app"), make(chan struct{})
	flags = append(startDaprApp(t, func(event []byte) {
		app.add(event)
		<-finished
	}), "--data", t.TempDir())
	finish = sync.OnceFunc(func() { close(finished) })
	t.Cleanup(finish)

	s = serve(t, flags...)
	s.publishDapr("slow")
	app.expect(t, "slow")
	s.signal(syscall.SIGTERM)
	s.Await(&s.Stderr, "shutting down")
	return s, app, flags, finish
}

func TestSIGTERMLetsAHandlerFinish(t *testing.T) {
	t.Parallel()
	s, app, flags, finish := drainingServer(t)
	s.expectHealth(http.StatusServiceUnavailable)
	s.publishDapr("published while draining")
	finish()
	s.expectCleanExit()

	serve(t, flags...).publishDapr("later")
	app.expect(t, "published while draining", "later")
}

func TestSecondSignalStopsWaitingAndLosesNothing(t *testing.T) {
	t.Parallel()
	s, app, flags, finish := drainingServer(t)
	s.signal(syscall.SIGINT)
	s.expectCleanExit()
	finish()

	serve(t, flags...)
	app.expect(t, "slow")
}

func TestSIGUSR2ExitsOnceNATSClientsHaveLeft(t *testing.T) {
	t.Parallel()
	s := serve(t)
	told := make(chan struct{}, 1)
	conn := s.connectNATS(nats.LameDuckModeHandler(func(*nats.Conn) { told <- struct{}{} }))
	s.signal(syscall.SIGUSR2)
	receive(t, "the lame duck notice", told)

	s.expectHealth(http.StatusServiceUnavailable)
	must(t, conn.FlushTimeout(patience))
	conn.Close()
	s.expectCleanExit()
}

func TestSIGTERMCutsLameDuckShort(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.connectNATS()
	s.signal(syscall.SIGUSR2)
	s.Await(&s.Stderr, "lame duck")
	s.signal(syscall.SIGTERM)
	s.expectCleanExit()
}
