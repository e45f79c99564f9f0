package binarytest

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A Server is a "tribus serve" that is ready.
type Server struct {
	*Process
	PortsFile string
	Addresses map[string]string // host and port, by the endpoint's name
}

// ServeArgs keeps a server off the default ports. Later flags win.
func ServeArgs(args ...string) []string {
	return slices.Concat(strings.Fields("serve --nats-port 0 --nameserver-port 0 --rocketmq-port 0 --rocketmq-grpc-port 0 --dapr-http-port 0 --dapr-grpc-port 0 --admin-port 0"), args)
}

// Serve spawns cmd, which is a "tribus serve", and waits until it is ready.
func Serve(t testing.TB, cmd *exec.Cmd) *Server {
	t.Helper()
	s := &Server{PortsFile: filepath.Join(t.TempDir(), "ports.json")}
	cmd.Args = append(cmd.Args, "--ports-file", s.PortsFile)
	s.Process = Spawn(t, cmd)
	Eventually(t, "the server is ready", func() bool {
		s.ExpectRunning()
		text, err := os.ReadFile(s.PortsFile)
		if err != nil {
			return false
		}
		if err := json.Unmarshal(text, &s.Addresses); err != nil {
			t.Fatal(err)
		}
		return true
	})
	return s
}
