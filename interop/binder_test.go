//go:build interop

package interop

import (
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/binder"
	"example.com/tribus/binder/bindertest"
	"example.com/tribus/binder/jetstream"
	"example.com/tribus/internal/binarytest"
)

const binderLease = 2 * time.Second

// The binder's own tests have only Tribus for a server.
func TestJetStreamBinderOnNATSServer(t *testing.T) {
	bindertest.Run(t, bindertest.Subject{Start: startNATSServer, Lease: binderLease, CountsHandBacks: true, AddedHeaders: []string{"Topic"}})
}

type natsServer struct {
	*binarytest.Upstream
	t   *testing.T
	dir string
}

func startNATSServer(t *testing.T) bindertest.Broker {
	t.Parallel()
	s := &natsServer{t: t, dir: t.TempDir()}
	s.start()
	conn, err := nats.Connect(s.URLs.NATS[0])
	must(t, err)
	defer conn.Close()
	api, err := js.New(conn)
	must(t, err)
	_, err = api.CreateStream(t.Context(), js.StreamConfig{Name: "SHOP", Subjects: []string{"orders", "orders/eu", "orders.eu"}})
	must(t, err)
	return s
}

func (s *natsServer) start() {
	s.Upstream = binarytest.ServeUpstream(s.t, ".tools/bin/nats-server", s.dir)
}

func (s *natsServer) Restart() {
	must(s.t, s.Cmd.Process.Signal(syscall.SIGTERM))
	s.Wait()
	s.start()
}

func (s *natsServer) Connect() binder.Binder {
	// Unlike ackWait, backOff shortens the lease and leaves the delay after a failure alone.
	metadata := map[string]string{"natsURL": s.URLs.NATS[0], "concurrency": "parallel", "backOff": binderLease.String()}
	b, err := jetstream.New(s.t.Context(), metadata, nil)
	must(s.t, err)
	return b
}
