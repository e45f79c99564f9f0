//go:build !unix

package cli

import "os"

// notifyLameDuck does nothing where there is no SIGUSR2.
func notifyLameDuck(chan<- os.Signal) {}
