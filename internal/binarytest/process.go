package binarytest

import (
	"os/exec"
	"strings"
	"sync"
	"testing"
)

// A Process is a program in the background.
type Process struct {
	Cmd            *exec.Cmd
	Stdout, Stderr Transcript

	t       testing.TB
	exited  chan struct{}
	awaited bool // the test has looked at how it ended
}

// A Transcript is output that can be read while it is being written.
type Transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *Transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *Transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// Spawn starts cmd, and kills it when the test ends. If it ends by itself and
// the test does not call Wait, the test fails. A failed test logs its output.
func Spawn(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, Cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.Stdout, &p.Stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // ProcessState says how it ended.
	}()
	t.Cleanup(func() {
		if !p.awaited {
			p.Kill()
		}
		if t.Failed() {
			t.Logf("%s\n%s%s", cmd, &p.Stdout, &p.Stderr)
		}
	})
	return p
}

// ExpectRunning fails the test if the process has ended.
func (p *Process) ExpectRunning() {
	p.t.Helper()
	select {
	case <-p.exited:
		p.awaited = true
		p.t.Fatalf("%s ended by itself: %v\n%s", p.Cmd.Path, p.Cmd.ProcessState, &p.Stderr)
	default:
	}
}

// Kill sends SIGKILL, and waits.
func (p *Process) Kill() {
	p.t.Helper()
	p.ExpectRunning()
	if err := p.Cmd.Process.Kill(); err != nil {
		p.t.Fatal(err)
	}
	p.Wait()
}

// Wait waits for the process to end.
func (p *Process) Wait() Outcome {
	p.t.Helper()
	Receive(p.t, p.Cmd.Path+" to exit", p.exited)
	p.awaited = true
	return Outcome{p.Cmd.ProcessState.ExitCode(), p.Stdout.String(), p.Stderr.String()}
}

// Await waits until the process has written text to output.
func (p *Process) Await(output *Transcript, text string) {
	p.t.Helper()
	Eventually(p.t, p.Cmd.Path+" prints "+text, func() bool {
		p.ExpectRunning()
		return strings.Contains(output.String(), text)
	})
}

// An Outcome is how a command ended.
type Outcome struct {
	Status         int
	Stdout, Stderr string
}

// ExpectOutput checks for success, and for exactly this standard output.
func (o Outcome) ExpectOutput(t testing.TB, want string) {
	t.Helper()
	if o.Status != 0 || o.Stdout != want {
		t.Errorf("got status %d and output %q (stderr %q), want 0 and %q", o.Status, o.Stdout, o.Stderr, want)
	}
}

// ExpectFailure checks the status, and that standard error contains text.
func (o Outcome) ExpectFailure(t testing.TB, status int, text string) {
	t.Helper()
	if o.Status != status || !strings.Contains(o.Stderr, text) {
		t.Errorf("got status %d and stderr %q, want %d and %q", o.Status, o.Stderr, status, text)
	}
}
