package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"
)

// reload returns once the server runs with the configured settings. It fails if
// one of them needs a restart, so that no case goes on with the wrong server.
func (s *server) reload() error {
	if s.cmd == nil {
		return errors.New("the server is not running")
	}
	if err := s.cmd.Process.Signal(syscall.SIGHUP); err != nil {
		return err
	}
	select {
	case err := <-s.reloads:
		return err
	case <-time.After(patience):
		return errors.New("the server did not reload")
	}
}

// followLog copies a server's log to ours until it ends, and reports the
// outcome of each reload in it.
func followLog(log io.Reader, reloads chan<- error) {
	var refusal error
	for lines := bufio.NewReader(log); ; {
		line, err := lines.ReadString('\n')
		fmt.Fprint(os.Stderr, line)
		if err != nil {
			return
		}
		failed := strings.Contains(line, `msg="could not reload the configuration`)
		if failed || strings.Contains(line, `msg="a changed setting needs a restart"`) {
			refusal = errors.Join(refusal, errors.New(line))
		}
		if failed || strings.Contains(line, `msg="reloaded the configuration"`) {
			select {
			case reloads <- refusal:
			default: // Nobody asked for this one.
			}
			refusal = nil
		}
	}
}
