//go:build !linux

package host

import (
	"errors"
	"syscall"
	"time"
)

var errNeedsLinux = errors.New("the benchmark measures servers through Linux interfaces, and runs only there")

// CPUTime needs Linux.
func CPUTime(int) (time.Duration, error) { return 0, errNeedsLinux }

// DiskFileSystem needs Linux.
func DiskFileSystem(string) (string, error) { return "", errNeedsLinux }

// FreeBytes needs Linux.
func FreeBytes(string) (int64, error) { return 0, errNeedsLinux }

// SettleDisk needs Linux.
func SettleDisk(string) error { return errNeedsLinux }

// DieWithParent has no effect outside Linux.
func DieWithParent() *syscall.SysProcAttr { return nil }
