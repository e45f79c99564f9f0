// Package localbroker lets the processes of one machine share the broker of a data
// folder: they find it if it runs, and start it if not.
//
// A broker that they start is a process of its own, so no sidecar's exit disturbs
// another. It ends by itself soon after the last one has gone.
//
// Invariants:
//  1. The data folder's own lock decides which process is the broker.
//  2. The address file counts only while its lock is held. So a broker that was
//     killed sends no one to whatever has its port now.
package localbroker

import (
	"io"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const (
	addressName = "ADDRESS"
	lockName    = "ADDRESS.lock"
)

// Announce says where the admin port of dir's broker is, until the result is
// closed. Only the process that has claimed dir may call it.
func Announce(dir string, admin netip.AddrPort) (io.Closer, error) {
	switch admin.Addr() {
	case netip.IPv4Unspecified():
		admin = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), admin.Port())
	case netip.IPv6Unspecified():
		admin = netip.AddrPortFrom(netip.IPv6Loopback(), admin.Port())
	}
	if err := os.WriteFile(filepath.Join(dir, addressName), []byte(admin.String()), 0o600); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, lockName))
	return lock, lock.Lock() // Find holds it only for a moment.
}

// Find returns the admin address of the broker that runs on dir, or "" if none does.
func Find(dir string) string {
	if !isHeld(dir, lockName) {
		return ""
	}
	text, _ := os.ReadFile(filepath.Join(dir, addressName)) // What is missing does not parse.
	if _, err := netip.ParseAddrPort(string(text)); err != nil {
		return ""
	}
	return string(text)
}

// isHeld reports whether a process has a file's exclusive lock. It creates nothing.
func isHeld(dir, name string) bool {
	lock := flock.New(filepath.Join(dir, name), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}
