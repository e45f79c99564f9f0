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
	// claimTimeout covers the moment for which a sidecar has the folder in openLog.
	claimTimeout = 3 * time.Second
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

// Displace calls open, which claims dir. While the folder is taken by a stand-in,
// or by a sidecar that is about to start one, it asks for it and calls open again.
func Displace(dir string, open func() error) error {
	want := flock.New(filepath.Join(dir, wantedName))
	defer want.Close()
	start := time.Now()
	for lastStandIn := start; ; time.Sleep(yieldInterval) {
		err := open()
		if !errors.Is(err, disk.ErrLocked) {
			return err
		}
		// A stand-in has its mark for longer than its announcement, at both ends.
		before, announced, after := hasStandIn(dir), Find(dir) != "", hasStandIn(dir)
		if before || after {
			lastStandIn = time.Now()
			_, _ = want.TryLock() // The next round tries again.
		} else if announced {
			return err
		}
		if time.Since(lastStandIn) > claimTimeout || time.Since(start) > startTimeout {
			return err
		}
	}
}

// hasStandIn creates nothing, since the folder may not be set up yet.
func hasStandIn(dir string) bool {
	mark := flock.New(filepath.Join(dir, standInName), flock.SetFlag(os.O_RDWR))
	defer mark.Close()
	free, err := mark.TryLock()
	return err == nil && !free
}
