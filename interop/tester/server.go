package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// patience bounds the wait for a process to start or stop.
const patience = 25 * time.Second

// A server is a data folder and ports, which outlast the processes that use them.
type server struct {
	binary, dir, name string
	jetStream         bool
	peers             string            // empty for a single server
	ports             map[string]uint16 // by endpoint, once started

	cmd     *exec.Cmd  // nil while stopped
	exited  chan error // receives the result of cmd
	reloads chan error // receives the outcome of each reload
}

func newServer(binary, name string, jetStream bool) (*server, error) {
	dir, err := os.MkdirTemp("", "tester-")
	return &server{
		binary: binary, dir: dir, name: cmp.Or(name, filepath.Base(dir)),
		jetStream: jetStream, ports: make(map[string]uint16),
	}, err
}

func (s *server) path(file string) string { return filepath.Join(s.dir, file) }

// configure replaces the settings that the next start or reload uses.
func (s *server) configure(snippets map[string]string) error {
	settings, err := translate(snippets)
	if err != nil {
		return err
	}
	text, err := json.Marshal(settings) // JSON is YAML.
	if err != nil {
		return err
	}
	return os.WriteFile(s.path("config.yaml"), text, 0o600)
}

func (s *server) arguments() []string {
	args := []string{
		"serve", "--log-level=error", "--nats-port=0", "--nats-server-name=" + s.name,
		"--data=" + s.path("data"), "--ports-file=" + s.path("ports.json"), "--jetstream=" + strconv.FormatBool(s.jetStream),
		"--config=" + s.path("config.yaml"),
	}
	if s.peers == "" {
		args = append(args, "--doors=nats")
	} else {
		args = append(args, "--doors=nats,admin", "--admin-port=0", "--node="+s.name, "--peers="+s.peers)
	}
	for _, endpoint := range []string{"nats", "nats-websocket"} { // These win over earlier flags and the file.
		if port, known := s.ports[endpoint]; known {
			args = append(args, fmt.Sprintf("--%s-port=%d", endpoint, port))
		}
	}
	return args
}

func (s *server) start() error {
	if s.cmd != nil {
		return errors.New("the server is already running")
	}
	cmd := exec.Command(s.binary, s.arguments()...)
	log, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	exited, reloads := make(chan error, 1), make(chan error, 1)
	s.cmd, s.exited, s.reloads = cmd, exited, reloads
	go func() {
		followLog(log, reloads)
		exited <- cmd.Wait()
	}()

	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if text, err := os.ReadFile(s.path("ports.json")); err == nil {
			return s.notePorts(text)
		}
		select {
		case err := <-s.exited:
			s.cmd = nil
			return fmt.Errorf("the server did not start: %w", err)
		case <-time.After(5 * time.Millisecond):
		}
	}
	return errors.New("the server did not become ready")
}

func (s *server) notePorts(text []byte) error {
	var addresses map[string]netip.AddrPort
	err := json.Unmarshal(text, &addresses)
	for endpoint, address := range addresses {
		s.ports[endpoint] = address.Port()
	}
	return err
}

// stop shuts the server down in good order. It fails if the server had crashed or hangs.
func (s *server) stop() error {
	if s.cmd == nil {
		return nil
	}
	process := s.cmd.Process
	s.cmd = nil
	_ = process.Signal(syscall.SIGTERM) // If it has gone, its result says why.
	defer time.AfterFunc(patience, func() { _ = process.Kill() }).Stop()
	if err := <-s.exited; err != nil {
		return fmt.Errorf("the server ended badly: %w", err)
	}
	return nil
}

func (s *server) destroy() error { return errors.Join(s.stop(), os.RemoveAll(s.dir)) }
