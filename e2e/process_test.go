package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"example.com/tribus/internal/binarytest"
)

// A server is a "tribus serve" on free ports that is ready.
type server struct {
	*binarytest.Server
	t         *testing.T
	addresses map[string]string
}

func serve(t *testing.T, args ...string) *server {
	t.Helper()
	return serveWithEnv(t, nil, args...)
}

func serveWithEnv(t *testing.T, env []string, args ...string) *server {
	t.Helper()
	cmd := binarytest.Command(t, binarytest.ServeArgs(args...)...)
	cmd.Env = append(cmd.Env, env...)
	s := binarytest.Serve(t, cmd)
	return &server{s, t, s.Addresses}
}

// kill sends SIGKILL, and waits.
func (s *server) kill() {
	s.t.Helper()
	s.Kill()
}

// cli runs a command against the server.
func (s *server) cli(stdin string, args ...string) binarytest.Outcome {
	s.t.Helper()
	return run(s.t, stdin, append(args, "--server", s.addresses["admin"])...)
}

// call makes an HTTP request to one of the server's endpoints.
func (s *server) call(endpoint, method, path, body string) (status int, answer string) {
	s.t.Helper()
	request, err := http.NewRequest(method, "http://"+s.addresses[endpoint]+path, strings.NewReader(body))
	must(s.t, err)
	request.Close = true
	request.Header.Set("Content-Type", "text/plain")
	response, err := (&http.Client{Timeout: patience}).Do(request)
	must(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(s.t, err)
	return response.StatusCode, string(text)
}

func (s *server) expectHealth(want int) {
	s.t.Helper()
	if status, answer := s.call("admin", "GET", "/healthz", ""); status != want {
		s.t.Errorf("/healthz answered %d %s, want %d", status, answer, want)
	}
}
