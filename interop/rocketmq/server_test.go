//go:build interop

package rocketmq

import (
	"flag"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"example.com/tribus/internal/binarytest"
)

var upstream = flag.Bool("upstream", false,
	"check the tests themselves, against a RocketMQ on the default ports of 127.0.0.1")

func TestMain(m *testing.M) { binarytest.Main(m) }

// A server is where clients connect.
type server struct {
	nameServer, grpc string
	tribus           *binarytest.Server // nil with -upstream
}

// impatient makes retries and transaction checks take a second.
var impatient = []string{
	"--rocketmq-delay-levels", strings.TrimSpace(strings.Repeat("1s ", 18)),
	"--rocketmq-transaction-timeout", "1s",
	"--rocketmq-transaction-check-interval", "1s",
	"--rocketmq-transaction-check-max", "255",
}

// serve starts a server on loopback, with its data in dir.
func serve(t *testing.T, dir string) server {
	if *upstream {
		return server{nameServer: "127.0.0.1:9876", grpc: "127.0.0.1:8081"}
	}
	return serveTribus(t, slices.Concat(impatient, []string{"--data", dir})...)
}

func serveTribus(t *testing.T, args ...string) server {
	// The command's own deadline is too short for these tests.
	bounded := binarytest.Command(t, binarytest.ServeArgs(args...)...)
	cmd := exec.Command(bounded.Path, bounded.Args[1:]...)
	cmd.Env = bounded.Env
	s := binarytest.Serve(t, cmd)
	return server{s.Addresses["nameserver"], s.Addresses["rocketmq-grpc"], s}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
