// Tester lets nats.go's own test suites run against Tribus. They ask a service
// at TESTER_NATS_URL for each server they need. Tester is that service for as
// long as one command runs, and answers with processes of the tribus binary:
//
//	tester -tribus ./tribus go test -modfile=go_test.mod ./jetstream/test
//
// It logs each server that it starts or refuses, with the case that asked. When
// the command ends, it removes the servers that are left, and their data.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	binary := flag.String("tribus", "tribus", "`path` of the binary to test")
	flag.Parse()
	if flag.NArg() == 0 {
		fmt.Fprintln(os.Stderr, "usage: tester [-tribus PATH] COMMAND [ARGUMENT...]")
		os.Exit(2)
	}
	if err := run(*binary, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "tester:", err)
		os.Exit(1)
	}
}

func run(binary string, command []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	binary, err := exec.LookPath(binary)
	if err != nil {
		return err
	}
	s, err := startService(binary, slog.Default())
	if err != nil {
		return err
	}
	suite := exec.CommandContext(ctx, command[0], command[1:]...)
	suite.Env = append(os.Environ(), "TESTER_NATS_URL="+s.url)
	suite.Stdout, suite.Stderr = os.Stdout, os.Stderr
	// An interrupt lets "go test" end its own children.
	suite.Cancel = func() error { return suite.Process.Signal(os.Interrupt) }
	suite.WaitDelay = 5 * time.Second
	return errors.Join(suite.Run(), s.close())
}
