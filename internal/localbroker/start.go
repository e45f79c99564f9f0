package localbroker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"example.com/tribus/internal/store/disk"
)

const (
	logName = "broker.log"
	// The log is emptied at the first start that finds it longer than this.
	maxLogBytes = 1 << 20

	// startTimeout covers a broker that drains, and then one that recovers.
	startTimeout = 45 * time.Second
	pollInterval = 10 * time.Millisecond
)

// Ensure returns the admin address of dir's broker, which it starts if need be.
// Any number of processes may call it at once.
func Ensure(ctx context.Context, dir string) (address string, err error) {
	if dir == "" {
		return "", errors.New("the local broker has no data folder: name one with --data, or a broker with --broker")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout,
		fmt.Errorf("the process that has %s opens no admin port: add admin to its --doors, or choose another folder with --data", dir))
	defer cancel()

	var exited <-chan error // nil while no broker of ours is starting
	for {
		if address := Find(dir); address != "" {
			return address, nil
		}
		if exited == nil && !isHeld(dir, wantedName) {
			if exited, err = start(dir); err != nil && !errors.Is(err, disk.ErrLocked) {
				return "", fmt.Errorf("start the local broker: %w", err)
			}
		}
		select {
		case err := <-exited:
			if exited = nil; err != nil {
				return "", err
			}
		case <-time.After(pollInterval + rand.N(pollInterval)): // Rivals must not keep in step.
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
}

// start runs a broker that outlives this process. If another gets the folder
// first, it exits without an error.
func start(dir string) (exited <-chan error, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	log, err := openLog(dir)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	earlier, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}

	broker := exec.Command(program, "serve", "--on-demand", "--data", dir, "--doors", "admin", "--admin-port", "0", "--log-level", "warn")
	broker.Args[0] = "tribus" // The file may be named daprd.
	broker.Dir, broker.Stderr, broker.SysProcAttr = dir, log, detached()
	if err := broker.Start(); err != nil {
		return nil, err
	}
	outcome := make(chan error, 1)
	go func() {
		err := broker.Wait()
		if err != nil {
			text, _ := os.ReadFile(log.Name()) // The error names the file in any case.
			text = bytes.TrimSpace(text[min(int(earlier), len(text)):])
			err = fmt.Errorf("the local broker stopped (%w), and %s says: %.500s", err, log.Name(), text)
		}
		outcome <- err
	}()
	return outcome, nil
}

// openLog claims dir for a moment, so as never to leave a file in a stranger's
// folder, or in one that the broker would then take for a stranger's.
func openLog(dir string) (*os.File, error) {
	claim, err := disk.Claim(disk.OS, dir)
	if err != nil {
		return nil, err
	}
	defer claim.Close()
	path, flags := filepath.Join(dir, logName), os.O_WRONLY|os.O_CREATE|os.O_APPEND
	if info, err := os.Stat(path); err == nil && info.Size() > maxLogBytes {
		flags |= os.O_TRUNC
	}
	return os.OpenFile(path, flags, 0o600)
}
