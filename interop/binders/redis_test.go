//go:build interop

package binders

import (
	"os/exec"
	"testing"
	"time"

	"example.com/tribus/binder/bindertest"
)

// startRedis starts a server that keeps its data, with more settings if need be.
func startRedis(t *testing.T, port string, settings ...string) *server {
	dir := t.TempDir()
	args := append([]string{"--bind", "127.0.0.1", "--port", port, "--dir", dir, "--appendonly", "yes", "--save", ""}, settings...)
	return startServer(t, func() *exec.Cmd { return exec.Command(tool(t, "conda/bin/redis-server"), args...) }, listening(port))
}

func redisBroker(t *testing.T) broker {
	const lease = 2 * time.Second
	port := freePort(t)
	return broker{
		Type: "pubsub.redis", Server: startRedis(t, port), Subject: bindertest.Subject{Lease: lease},
		Metadata: map[string]string{"redisHost": loopback(port), "processingTimeout": lease.String(), "redeliverInterval": "200"},
	}
}

func TestRedis(t *testing.T) {
	t.Parallel()
	conform(t, redisBroker(t))
}
