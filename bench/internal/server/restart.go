package server

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"example.com/tribus/bench/internal/host"
)

const exitTimeout = 2 * time.Minute

// End sends the signal and waits for the server to exit, keeping its data. After
// any signal but SIGKILL the exit must be clean.
func (p *Process) End(signal syscall.Signal) error {
	for _, c := range slices.Backward(p.children) {
		if err := c.Process.Signal(signal); err != nil {
			return fmt.Errorf("signal the server: %w", err)
		}
		select {
		case <-c.exited:
		case <-time.After(exitTimeout):
			return fmt.Errorf("server still runs %v after the signal", exitTimeout)
		}
		if signal != syscall.SIGKILL && !c.ProcessState.Success() {
			return fmt.Errorf("server ended with %v", c.ProcessState)
		}
	}
	return nil
}

// StoredBytes returns the size of the server's files.
func (p *Process) StoredBytes() (int64, error) { return host.FolderBytes(p.dir) }
