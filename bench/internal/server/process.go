package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"example.com/tribus/bench/internal/host"
)

const (
	startTimeout = 2 * time.Minute
	logName      = "server.log"
	logTailBytes = 2000
)

// Process is a running server, of one or more programs, with a data folder of its own.
type Process struct {
	Endpoints
	// Admin is nil for a peer.
	Admin *Admin
	// StartUp is how long it last took to accept work.
	StartUp time.Duration

	dir      string
	commands []command
	children []child
}

type child struct {
	*exec.Cmd
	exited chan struct{}
}

// Start runs a server that has been built, and returns once it accepts work.
func (l *Lab) Start(ctx context.Context, spec *Spec) (*Process, error) {
	dir, err := os.MkdirTemp(l.Dir, "run-")
	if err != nil {
		return nil, err
	}
	launch, err := spec.configure(l, dir)
	if err != nil {
		return nil, err
	}
	p := &Process{Endpoints: launch.endpoints, Admin: launch.admin, dir: dir, commands: launch.commands}
	if err = p.Run(ctx); err == nil && launch.settled != nil {
		err = p.children[0].awaitReady(ctx, launch.settled)
	}
	if err != nil {
		return nil, errors.Join(p.WithLog(err), p.Stop())
	}
	return p, nil
}

// Run starts the server, and returns once it accepts work. One that has ended keeps its data and ports.
func (p *Process) Run(ctx context.Context) error {
	p.children = nil
	began := time.Now()
	for _, command := range p.commands {
		c, err := p.spawn(ctx, command)
		if err != nil {
			return err
		}
		p.children = append(p.children, c)
		if err := c.awaitReady(ctx, command.ready); err != nil {
			return err
		}
	}
	p.StartUp = time.Since(began)
	return nil
}

func (p *Process) spawn(ctx context.Context, command command) (child, error) {
	log, err := os.OpenFile(filepath.Join(p.dir, logName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return child{}, err
	}
	defer func() { _ = log.Close() }()

	c := child{exec.CommandContext(ctx, command.path, command.args...), make(chan struct{})}
	c.Dir, c.Env, c.Stdout, c.Stderr = p.dir, append(os.Environ(), command.env...), log, log
	c.SysProcAttr = host.DieWithParent()
	if err := c.Start(); err != nil {
		return child{}, err
	}
	go func() {
		_ = c.Wait() // ProcessState keeps the outcome
		close(c.exited)
	}()
	return c, nil
}

func (c child) awaitReady(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for began := time.Now(); ; {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-c.exited:
			return fmt.Errorf("server ended at start-up: %v", c.ProcessState)
		case <-ctx.Done():
			return fmt.Errorf("server never became ready: %w", err)
		// Asking rarely keeps a slow starter from being slowed further.
		case <-time.After(time.Millisecond + time.Since(began)/50):
		}
	}
}

// PIDs returns the id of each of the server's processes.
func (p *Process) PIDs() (pids []int) {
	for _, c := range p.children {
		pids = append(pids, c.Process.Pid)
	}
	return pids
}

// WithLog adds the end of the server's log to err.
func (p *Process) WithLog(err error) error {
	log, _ := os.ReadFile(filepath.Join(p.dir, logName))
	return fmt.Errorf("%w\nserver log:\n%s", err, log[max(0, len(log)-logTailBytes):])
}

// Stop kills the server, since nothing it holds is wanted, and deletes its data.
func (p *Process) Stop() error {
	for _, c := range p.children {
		_ = c.Process.Kill() // fails only if it has already ended
		<-c.exited
	}
	return os.RemoveAll(p.dir)
}
