package localbroker

import (
	"errors"
	"net/netip"
	"testing"
	"testing/synctest"

	"example.com/tribus/internal/store/disk"
)

// lockedFor returns an open that finds the folder taken so many times.
func lockedFor(times int) func() error {
	return func() error {
		if times--; times >= 0 {
			return disk.ErrLocked
		}
		return nil
	}
}

func TestDisplaceOutwaitsASidecarThatIsStartingABroker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if err := Displace(t.TempDir(), lockedFor(5)); err != nil {
			t.Error(err)
		}
	})
}

func TestDisplaceOutwaitsASlowStandIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		wanted, err := StandIn(t.Context(), dir)
		if err != nil {
			t.Fatal(err)
		}
		if err := Displace(dir, lockedFor(100)); err != nil {
			t.Error(err)
		}
		<-wanted
	})
}

func TestDisplaceYieldsToAnotherServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		if err := Displace(dir, lockedFor(100)); !errors.Is(err, disk.ErrLocked) {
			t.Errorf("beside one with no admin port: %v", err)
		}
		announcement, err := Announce(dir, netip.MustParseAddrPort("127.0.0.1:1"))
		if err != nil {
			t.Fatal(err)
		}
		defer announcement.Close()
		if err := Displace(dir, lockedFor(1)); !errors.Is(err, disk.ErrLocked) {
			t.Errorf("beside one that has announced itself: %v", err)
		}
	})
}
