//go:build !windows

package server

import "syscall"

var takenErrors = []error{syscall.EADDRINUSE}
