package disk

import (
	"errors"
	"fmt"
	"syscall"
)

var (
	// ErrLocked reports that someone else holds a lock.
	ErrLocked = errors.New("locked by another process")
	// ErrCorrupt matches every *CorruptError.
	ErrCorrupt = errors.New("stored data is corrupt")
)

// CorruptError reports damage that a crash cannot explain.
type CorruptError struct {
	File   string
	Offset int64
	Reason string
}

func (e *CorruptError) Error() string {
	return fmt.Sprintf("%s is corrupt at offset %d: %s", e.File, e.Offset, e.Reason)
}

// Is makes the error match ErrCorrupt.
func (e *CorruptError) Is(target error) bool { return target == ErrCorrupt }

// VersionError reports a file in a format newer than this build can read.
type VersionError struct {
	File             string
	Found, Supported int
}

func (e *VersionError) Error() string {
	return fmt.Sprintf("%s has format version %d, but this build reads only up to version %d: use a newer Tribus",
		e.File, e.Found, e.Supported)
}

// IsFull reports whether err means that the disk, or a quota on it, is full.
func IsFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || isPlatformFull(err)
}
