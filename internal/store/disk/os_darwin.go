package disk

import "golang.org/x/sys/unix"

// Sync is that of os.File, which uses F_FULLFSYNC.

func (osFile) StartWriteback(_, _ int64) {}

func (f osFile) reserve(_, length int64) error {
	store := unix.Fstore_t{Flags: unix.F_ALLOCATEALL, Posmode: unix.F_PEOFPOSMODE, Length: length}
	return retryInterrupted(func() error { return unix.FcntlFstore(f.Fd(), unix.F_PREALLOCATE, &store) })
}
