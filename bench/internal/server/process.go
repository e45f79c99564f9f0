package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"example.com/tribus/bench/internal/host"
)

const (
	loopback     = "127.0.0.1"
	startTimeout = 30 * time.Second
	logName      = "server.log"
	logTailBytes = 2000
)

// Process is a running server with a data folder of its own.
type Process struct {
	Endpoints
	// Admin is nil for a peer.
	Admin *Admin

	dir    string
	binary string
	launch launch
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start runs a server that has been built, and returns once it accepts work.
func (l *Lab) Start(ctx context.Context, spec *Spec) (*Process, error) {
	dir, err := os.MkdirTemp(l.Dir, "run-")
	if err != nil {
		return nil, err
	}
	launch, err := spec.configure(dir, l.Profiling)
	if err != nil {
		return nil, err
	}
	p := &Process{Endpoints: launch.endpoints, Admin: launch.admin, dir: dir, binary: l.binary(spec), launch: launch}
	if err := p.spawn(ctx); err != nil {
		return nil, err
	}
	if err := p.awaitReady(ctx, launch.ready); err != nil {
		return nil, errors.Join(p.WithLog(err), p.Stop())
	}
	return p, nil
}

func (p *Process) spawn(ctx context.Context) error {
	log, err := os.OpenFile(filepath.Join(p.dir, logName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()

	cmd, exited := exec.CommandContext(ctx, p.binary, p.launch.args...), make(chan struct{})
	cmd.Dir, cmd.Stdout, cmd.Stderr = p.dir, log, log
	cmd.SysProcAttr = host.DieWithParent()
	if err := cmd.Start(); err != nil {
		return err
	}
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // ProcessState keeps the outcome
		close(exited)
	}()
	return nil
}

func (p *Process) awaitReady(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return fmt.Errorf("server ended at start-up: %v", p.cmd.ProcessState)
		case <-ctx.Done():
			return fmt.Errorf("server never became ready: %w", err)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// WithLog adds the end of the server's log to err.
func (p *Process) WithLog(err error) error {
	log, _ := os.ReadFile(filepath.Join(p.dir, logName))
	return fmt.Errorf("%w\nserver log:\n%s", err, log[max(0, len(log)-logTailBytes):])
}

// Stop kills the server, since nothing it holds is wanted, and deletes its data.
func (p *Process) Stop() error {
	_ = p.cmd.Process.Kill() // fails only if it has already ended
	<-p.exited
	return os.RemoveAll(p.dir)
}

// freePorts returns different loopback ports that were unused a moment ago.
func freePorts(count int) ([]string, error) {
	ports := make([]string, count)
	for i := range ports {
		listener, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }() // held until all are chosen
		if _, ports[i], err = net.SplitHostPort(listener.Addr().String()); err != nil {
			return nil, err
		}
	}
	return ports, nil
}
