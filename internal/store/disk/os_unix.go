//go:build unix

package disk

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

func (osFS) SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	err = f.Sync()
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil // This file system has no such call: some network and read-only ones.
	}
	return errors.Join(err, f.Close())
}

func (osFS) FreeBytes(dir string) (int64, error) {
	var stat unix.Statfs_t
	if err := retryInterrupted(func() error { return unix.Statfs(dir, &stat) }); err != nil {
		return 0, pathError("statfs", dir, err)
	}
	return int64(stat.Bavail * uint64(stat.Bsize)), nil
}

func (osFS) makePrivate(dir string) error {
	err := os.Chmod(dir, dirMode)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) {
		// A mounted volume often belongs to someone else. What we put in it is private anyway.
		return nil
	}
	return err
}

// lockFile uses flock, since an fcntl lock would not exclude its own process.
func lockFile(f *os.File) error {
	err := retryInterrupted(func() error { return unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) })
	if errors.Is(err, unix.EWOULDBLOCK) {
		return ErrLocked
	}
	return err
}

func isPlatformFull(error) bool { return false }

func retryInterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
