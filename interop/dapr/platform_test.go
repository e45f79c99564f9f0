//go:build interop

package dapr

import (
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"example.com/tribus/internal/binarytest"
)

var (
	daprdPath = flag.String("daprd", "", "the path of a real daprd, for the tests that need one")
	upstream  = flag.Bool("upstream", false, "check the tests themselves, against -daprd and the redis-server on PATH")
)

func TestMain(m *testing.M) { binarytest.Main(m) }

// A platform is an empty broker, and a way to run sidecars that share it.
type platform struct {
	// sidecar returns a command that takes daprd's flags.
	sidecar func(t testing.TB, args ...string) *exec.Cmd
	// env is added to a sidecar's environment.
	env []string
	// redisPort is where its pubsub.redis components point.
	redisPort string
	// broker is nil unless the broker is Tribus.
	broker *binarytest.Server
}

// platformUnderTest is Tribus, unless -upstream says otherwise.
func platformUnderTest(t testing.TB) platform {
	if *upstream {
		return daprdOnRedis(t)
	}
	return tribus(t)
}

func tribus(t testing.TB) platform {
	broker := binarytest.Serve(t, binarytest.Command(t, binarytest.ServeArgs("--data", t.TempDir())...))
	return platform{
		broker:    broker,
		redisPort: freePort(t), // Nothing listens there.
		sidecar: func(t testing.TB, args ...string) *exec.Cmd {
			own := []string{"sidecar", "--broker", broker.Addresses["admin"], "--replace-brokers"}
			return binarytest.Command(t, slices.Concat(own, args)...)
		},
	}
}

func daprdOnRedis(t testing.TB) platform {
	needDaprd(t)
	port := freePort(t)
	redis := binarytest.Spawn(t, exec.Command("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", t.TempDir()))
	redis.Await(&redis.Stdout, "Ready to accept connections")
	return platform{sidecar: daprd, redisPort: port}
}

func needDaprd(t testing.TB) {
	if *daprdPath == "" {
		t.Skip(`needs a real daprd: run "make differential DAPRD=PATH"`)
	}
}

// daprd returns a real daprd that stays on loopback.
func daprd(t testing.TB, args ...string) *exec.Cmd {
	own := []string{
		"--enable-metrics=false", "--log-level=error",
		"--dapr-internal-grpc-listen-address", "127.0.0.1", "--dapr-internal-grpc-port", freePort(t),
	}
	cmd := exec.Command(*daprdPath, slices.Concat(own, args)...)
	cmd.Env = []string{"DAPR_HOST_IP=127.0.0.1"}
	return cmd
}

// component returns the YAML of a Redis component, as an application would have it.
func (p platform) component(name string, metadata ...string) string {
	return component(name, "pubsub.redis", append(metadata, "redisHost", "127.0.0.1:"+p.redisPort)...)
}

// component returns the YAML of a component, whose metadata are names and values in turn.
func component(name, kind string, metadata ...string) string {
	text := fmt.Sprintf("apiVersion: dapr.io/v1alpha1\nkind: Component\nmetadata: {name: %s}\nspec:\n  type: %s\n  version: v1\n  metadata:\n", name, kind)
	for entry := range slices.Chunk(metadata, 2) {
		text += fmt.Sprintf("  - {name: %s, value: %q}\n", entry[0], entry[1])
	}
	return text
}

// resources writes each document to a file in a new folder, and returns the
// flag that names it.
func resources(t testing.TB, documents ...string) string {
	dir := t.TempDir()
	for i, document := range documents {
		must(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".yaml")), []byte(document), 0o600))
	}
	return "--resources-path=" + dir
}

var portsTried atomic.Int32

// freePort returns a port for a program that must be told one. It lies below
// the range that the system hands out, so no connection takes it meanwhile.
func freePort(t testing.TB) string {
	const first, count = 20_000, 12_000
	for range count {
		port := strconv.Itoa(first + (os.Getpid()%count*500+int(portsTried.Add(1)))%count)
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			must(t, listener.Close())
			return port
		}
	}
	t.Fatal("no port is free")
	return ""
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
