package disk

import "golang.org/x/sys/unix"

func (f osFile) Sync() error {
	return pathError("fdatasync", f.Name(), retryInterrupted(func() error { return unix.Fdatasync(int(f.Fd())) }))
}

func (f osFile) StartWriteback(offset, length int64) {
	// Without the WAIT flags this consumes no write error, so Sync still reports it.
	_ = unix.SyncFileRange(int(f.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}

func (f osFile) reserve(offset, length int64) error {
	return retryInterrupted(func() error { return unix.Fallocate(int(f.Fd()), 0, offset, length) })
}
