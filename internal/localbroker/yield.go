package localbroker

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"example.com/tribus/internal/store/disk"
)

// Sidecars replace a broker the moment it stops. So that "tribus serve" can still
// be restarted beside them, the broker that they start is a stand-in, which makes
// way. Each side tells the other by holding a lock.
const (
	standInName = "STAND-IN.lock"
	wantedName  = "WANTED.lock"

	yieldInterval = 200 * time.Millisecond
)

// StandIn marks this process as a broker that sidecars started, for as long as ctx
// lasts. The channel is closed when another broker wants the folder.
func StandIn(ctx context.Context, dir string) (wanted <-chan struct{}, err error) {
	mark := flock.New(filepath.Join(dir, standInName))
	if err := mark.RLock(); err != nil { // Rivals hold it too, until they find the folder taken.
		return nil, err
	}
	context.AfterFunc(ctx, func() { mark.Close() })
	yield := make(chan struct{})
	go func() {
		for tick := time.Tick(yieldInterval); ctx.Err() == nil; <-tick {
			if isHeld(dir, wantedName) {
				close(yield)
				return
			}
		}
	}()
	return yield, nil
}

// Displace calls open, which claims dir. If a stand-in has the folder, it waits
// for that to make way, and calls open again.
func Displace(dir string, open func() error) error {
	err := open()
	standIn := filepath.Join(dir, standInName)
	if _, statErr := os.Stat(standIn); !errors.Is(err, disk.ErrLocked) || statErr != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	want := flock.New(filepath.Join(dir, wantedName))
	defer want.Close()
	if locked, _ := want.TryLockContext(ctx, pollInterval); !locked {
		return err
	}
	// The pause also lets a sidecar end its brief claim, and its stand-in take the mark.
	for hasStandIn := true; hasStandIn && errors.Is(err, disk.ErrLocked) && ctx.Err() == nil; err = open() {
		time.Sleep(yieldInterval)
		mark := flock.New(standIn)
		free, _ := mark.TryLock()
		mark.Close()
		hasStandIn = !free
	}
	return err
}
