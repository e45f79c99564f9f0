package launch

import (
	"context"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"
)

const (
	// exitTimeout is how long an app has to obey the request to stop.
	exitTimeout = 10 * time.Second
	// lastOutputTimeout bounds the wait for output that a process outside the
	// app's group holds open.
	lastOutputTimeout = time.Second
)

// A process is an app's command and all that it starts.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{} // closed when the command itself has ended
	// gone is closed when no one holds its pipes open any more. A wrapper such as
	// "go run" or npm may exit well before the app does.
	gone         chan struct{}
	pipes        []*os.File
	releaseGuard func()
}

func startProcess(cmd *exec.Cmd, stdout, stderr io.Writer) (*process, error) {
	p := &process{cmd: cmd, exited: make(chan struct{}), gone: make(chan struct{})}
	var running sync.WaitGroup
	var ends []*os.File
	for _, lines := range []io.Writer{stdout, stderr, io.Discard} {
		r, w, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		defer w.Close()
		ends, p.pipes = append(ends, w), append(p.pipes, r)
		running.Go(func() {
			defer r.Close()
			copyLines(lines, r)
		})
	}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = ends[0], ends[1], ownGroup()
	if runtime.GOOS != "windows" { // An app whose output a shell redirects still holds the third.
		cmd.ExtraFiles = ends[2:]
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p.releaseGuard = guardGroup(cmd.Process)
	go func() {
		_ = cmd.Wait() // ProcessState says how it ended.
		close(p.exited)
		running.Wait()
		close(p.gone)
	}()
	return p, nil
}

// stop asks the whole group to exit, and kills what is left after exitTimeout or
// once ctx ends. It reports whether that was necessary.
func (p *process) stop(ctx context.Context) (killed bool) {
	defer p.releaseGuard()
	askGroupToExit(p.cmd.Process)
	select {
	case <-p.gone:
		return false
	case <-ctx.Done():
	case <-time.After(exitTimeout):
	}
	killGroup(p.cmd.Process)
	<-p.exited
	select {
	case <-p.gone:
	case <-time.After(lastOutputTimeout):
		for _, pipe := range p.pipes {
			pipe.Close()
		}
	}
	return true
}
