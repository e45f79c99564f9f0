package server

import (
	"context"
	"fmt"
	"syscall"
	"time"

	"example.com/tribus/bench/internal/host"
)

const exitTimeout = 2 * time.Minute

// End sends the signal and waits for the server to exit, keeping its data. After
// any signal but SIGKILL the exit must be clean.
func (p *Process) End(signal syscall.Signal) error {
	if err := p.cmd.Process.Signal(signal); err != nil {
		return fmt.Errorf("signal the server: %w", err)
	}
	select {
	case <-p.exited:
	case <-time.After(exitTimeout):
		return fmt.Errorf("server still runs %v after the signal", exitTimeout)
	}
	if signal != syscall.SIGKILL && !p.cmd.ProcessState.Success() {
		return fmt.Errorf("server ended with %v", p.cmd.ProcessState)
	}
	return nil
}

// Restart runs a server that has ended again, with the same data and ports, and
// returns once it accepts work.
func (p *Process) Restart(ctx context.Context) error {
	if err := p.spawn(ctx); err != nil {
		return err
	}
	return p.awaitReady(ctx, p.launch.ready)
}

// StoredBytes returns the size of the server's files.
func (p *Process) StoredBytes() (int64, error) { return host.FolderBytes(p.dir) }
