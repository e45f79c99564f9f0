//go:build unix

package cli

import (
	"os"
	"os/signal"
	"syscall"
)

func notifyLameDuck(c chan<- os.Signal) { signal.Notify(c, syscall.SIGUSR2) }

func notifyReload(c chan<- os.Signal) { signal.Notify(c, syscall.SIGHUP) }
