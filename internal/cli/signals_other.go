//go:build !unix

package cli

import "os"

// notifyLameDuck does nothing where there is no SIGUSR2.
func notifyLameDuck(chan<- os.Signal) {}

// notifyReload does nothing where there is no SIGHUP.
func notifyReload(chan<- os.Signal) {}
