package localbroker

import (
	"net/netip"
	"os"
	"testing"
)

func TestAddressCountsOnlyWhileItIsAnnounced(t *testing.T) {
	dir := t.TempDir()
	found := Find(dir)
	if entries, _ := os.ReadDir(dir); found != "" || len(entries) > 0 {
		t.Errorf("looking in an empty folder found %q and left %v", found, entries)
	}
	announcement, err := Announce(dir, netip.MustParseAddrPort("0.0.0.0:8222"))
	if found := Find(dir); err != nil || found != "127.0.0.1:8222" {
		t.Fatalf("found %q: %v", found, err)
	}
	if err := announcement.Close(); err != nil || Find(dir) != "" {
		t.Errorf("the address outlived its broker: %v", err)
	}
}
