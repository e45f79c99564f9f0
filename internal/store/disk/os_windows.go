package disk

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

// Sync is that of os.File, which uses FlushFileBuffers.

func (osFile) StartWriteback(_, _ int64) {}

// reserve has nothing to do: NTFS allocates the space when the length is set.
func (osFile) reserve(_, _ int64) error { return nil }

func (osFS) SyncDir(dir string) error {
	// Flushing needs a handle with write access, which for a directory needs this flag.
	f, err := os.OpenFile(dir, os.O_RDWR|windows.O_FILE_FLAG_BACKUP_SEMANTICS, 0)
	if err != nil {
		return err
	}
	err = f.Sync()
	if errors.Is(err, windows.ERROR_INVALID_FUNCTION) || errors.Is(err, errors.ErrUnsupported) {
		err = nil // This file system has no such call: network shares, for one.
	}
	return errors.Join(err, f.Close())
}

func (osFS) FreeBytes(dir string) (int64, error) {
	var free uint64
	name, err := windows.UTF16PtrFromString(dir)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(name, &free, nil, nil)
	}
	return int64(free), pathError("GetDiskFreeSpaceEx", dir, err)
}

func lockFile(f *os.File) error {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	err := windows.LockFileEx(windows.Handle(f.Fd()), flags, 0, 1, 0, new(windows.Overlapped))
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return ErrLocked
	}
	return err
}

func isPlatformFull(err error) bool {
	return errors.Is(err, windows.ERROR_DISK_FULL) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL) ||
		errors.Is(err, windows.ERROR_DISK_QUOTA_EXCEEDED)
}
