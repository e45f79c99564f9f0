package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// A process is a tribus in the background.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr transcript
	exited         chan struct{}
	awaited        bool // the test has looked at how it ended
}

// A transcript is output that can be read while it is being written.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

func spawn(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	must(t, cmd.Start())
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // ProcessState says how it ended.
	}()
	t.Cleanup(func() {
		if !p.awaited {
			p.kill()
		}
		if t.Failed() {
			t.Logf("%s\n%s%s", cmd, &p.stdout, &p.stderr)
		}
	})
	return p
}

func (p *process) expectRunning() {
	p.t.Helper()
	select {
	case <-p.exited:
		p.awaited = true
		p.t.Fatalf("tribus ended by itself: %v\n%s", p.cmd.ProcessState, &p.stderr)
	default:
	}
}

// kill sends SIGKILL.
func (p *process) kill() {
	p.t.Helper()
	p.expectRunning()
	must(p.t, p.cmd.Process.Kill())
	p.wait()
}

func (p *process) wait() outcome {
	p.t.Helper()
	receive(p.t, "tribus to exit", p.exited)
	p.awaited = true
	return outcome{p.cmd.ProcessState.ExitCode(), p.stdout.String(), p.stderr.String()}
}

func (p *process) await(output *transcript, text string) {
	p.t.Helper()
	eventually(p.t, "tribus prints "+text, func() bool {
		p.expectRunning()
		return strings.Contains(output.String(), text)
	})
}

// A server is a "tribus serve" that is ready.
type server struct {
	*process
	portsFile string
	addresses map[string]string
}

// serveArgs keeps a server off the default ports. Later flags win.
func serveArgs(args ...string) []string {
	return slices.Concat(strings.Fields("serve --nats-port 0 --nameserver-port 0 --rocketmq-port 0 --dapr-http-port 0 --admin-port 0"), args)
}

func serve(t *testing.T, args ...string) *server {
	t.Helper()
	return serveCommand(t, command(t, serveArgs(args...)...))
}

func serveCommand(t *testing.T, cmd *exec.Cmd) *server {
	t.Helper()
	s := &server{portsFile: filepath.Join(t.TempDir(), "ports.json")}
	cmd.Args = append(cmd.Args, "--ports-file", s.portsFile)
	s.process = spawn(t, cmd)
	eventually(t, "the server is ready", func() bool {
		s.expectRunning()
		text, err := os.ReadFile(s.portsFile)
		if err == nil {
			must(t, json.Unmarshal(text, &s.addresses))
		}
		return err == nil
	})
	return s
}

// cli runs a command against the server.
func (s *server) cli(stdin string, args ...string) outcome {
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
