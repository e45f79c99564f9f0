//go:build interop

package binders

import (
	"net"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"example.com/tribus/internal/binarytest"
)

// A server is a broker's process, which keeps its ports and its data across a
// restart. Whatever it starts is killed with it when the test ends.
type server struct {
	t       *testing.T
	command func() *exec.Cmd
	ready   func() bool
	process *binarytest.Process // nil while it is stopped
}

// startServer runs what command returns, and waits until ready says so.
func startServer(t *testing.T, command func() *exec.Cmd, ready func() bool) *server {
	t.Helper()
	s := &server{t: t, command: command, ready: ready}
	s.start()
	return s
}

func (s *server) start() {
	s.t.Helper()
	cmd := s.command()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	s.process = binarytest.Spawn(s.t, cmd)
	started := s.process
	s.t.Cleanup(func() {
		if s.process == started {
			s.stop(syscall.SIGKILL)
		}
	})
	// Several virtual machines start at once, so this takes more than the usual patience.
	deadline := time.Now().Add(4 * binarytest.Patience)
	for tick := time.Tick(50 * time.Millisecond); !s.ready(); <-tick {
		if started.ExpectRunning(); time.Now().After(deadline) {
			s.t.Fatalf("%s did not become ready", cmd.Path)
		}
	}
}

// stop signals the server's process group, and waits for it.
func (s *server) stop(signal syscall.Signal) {
	s.t.Helper()
	process := s.process
	s.process = nil
	process.ExpectRunning()
	must(s.t, syscall.Kill(-process.Cmd.Process.Pid, signal))
	process.Wait()
}

var givenPorts sync.Map

// freePort returns a loopback port that is free, and that no other test is given.
// It lies below the range from which systems pick the ports of connections, so it
// is still free after a restart.
func freePort(t *testing.T) string {
	t.Helper()
	const first, count = 12000, 18000
	for i := range count {
		port := strconv.Itoa(first + (syscall.Getpid()*200+i)%count)
		if _, given := givenPorts.LoadOrStore(port, true); given {
			continue
		}
		if ln, err := net.Listen("tcp", loopback(port)); err == nil {
			must(t, ln.Close())
			return port
		}
	}
	t.Fatal("no port is free")
	return ""
}

func loopback(port string) string { return "127.0.0.1:" + port }

// listening is a server's readiness, if an open port is enough.
func listening(port string) func() bool {
	return func() bool {
		conn, err := net.Dial("tcp", loopback(port))
		return err == nil && conn.Close() == nil
	}
}

// tool returns the absolute path of something that the Makefile has installed.
func tool(t *testing.T, path string) string {
	t.Helper()
	absolute, err := filepath.Abs(filepath.Join(".tools", path))
	must(t, err)
	return absolute
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
