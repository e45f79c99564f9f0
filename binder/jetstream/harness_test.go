package jetstream

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"
	"google.golang.org/grpc/test/bufconn"

	"example.com/tribus/binder"
	"example.com/tribus/internal/broker/brokertest"
	natsdoor "example.com/tribus/internal/door/nats"
	jetstreamdoor "example.com/tribus/internal/door/nats/jetstream"
	"example.com/tribus/internal/door/nats/reply"
	"example.com/tribus/internal/router"
	"example.com/tribus/internal/store/disk/simdisk"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A server is the NATS door, in fake time and with connections in memory.
type server struct {
	*testing.T
	disk     *simdisk.Disk
	listener atomic.Pointer[bufconn.Listener]
	stop     func()

	// Another client of the server.
	conn *nats.Conn
	api  js.JetStream
}

func withServer(t *testing.T, test func(*server)) {
	synctest.Test(t, func(t *testing.T) { test(newServer(t)) })
}

func newServer(t *testing.T) *server {
	// nats.go pools timers, which no other test's clock may use. Two collections empty a pool.
	t.Cleanup(func() { runtime.GC(); runtime.GC() })
	s := &server{T: t, disk: simdisk.New()}
	s.start()
	s.createStream()
	return s
}

func (s *server) createStream() {
	must(s.api.CreateStream(s.Context(), js.StreamConfig{Name: "SHOP", Subjects: []string{"orders", "orders/eu", "orders.>"}}))
}

func (s *server) start() {
	b, r, ln := brokertest.Open(s.T, s.disk), router.New(), bufconn.Listen(1<<20)
	streams := jetstreamdoor.New(jetstreamdoor.Options{Broker: b, Router: r, Replies: reply.New(b, r), Logger: slog.New(slog.DiscardHandler)})
	door := natsdoor.New(natsdoor.Options{Router: r, JetStream: true, Drain: streams.Drain})
	served := make(chan error, 1)
	go func() { served <- door.Serve(ln) }()
	s.listener.Store(ln)

	conn := must(nats.Connect("", nats.InProcessServer(s), nats.NoReconnect()))
	s.conn, s.api = conn, must(js.New(conn))
	s.stop = sync.OnceFunc(func() {
		conn.Close()
		check(s, door.Shutdown(context.Background()))
		check(s, <-served)
		check(s, b.Close())
		// The client's goroutines end only when their timers do.
		time.Sleep(time.Minute)
	})
	s.Cleanup(s.stop)
}

func (s *server) InProcessConn() (net.Conn, error) { return s.listener.Load().Dial() }

func (s *server) Restart() {
	synctest.Wait()
	s.stop()
	s.start()
}

func (s *server) Connect() binder.Binder { return s.connect() }

// connect takes a component's metadata as keys and values.
func (s *server) connect(pairs ...string) *Binder {
	settings := must(parseSettings(component(pairs...)))
	settings.connect = append(settings.connect, nats.InProcessServer(s))
	b := must(connect(settings, nil))
	s.Cleanup(func() { _ = b.Close(s.Context()) })
	return b
}

func component(pairs ...string) map[string]string {
	values := map[string]string{"natsURL": "nats://127.0.0.1:1", "concurrency": "parallel"}
	for i := 0; i < len(pairs); i += 2 {
		values[pairs[i]] = pairs[i+1]
	}
	return values
}

func (s *server) publish(b *Binder, subject, body string) {
	s.Helper()
	check(s, must(b.BindProducer(s.Context(), binder.ProducerConfig{Destination: subject})).Publish(s.Context(), &binder.Message{Body: []byte(body)}))
}

// consume binds a consumer whose handler takes a second, and returns outcome.
func (s *server) consume(b *Binder, subject string, outcome error) chan binder.Delivery {
	s.Helper()
	got := make(chan binder.Delivery, 100)
	_, err := b.BindConsumer(s.Context(), binder.ConsumerConfig{Destination: subject, Group: "g"}, func(_ context.Context, d *binder.Delivery) error {
		kept := *d
		kept.Body = bytes.Clone(d.Body)
		got <- kept
		time.Sleep(time.Second)
		return outcome
	})
	check(s, err)
	return got
}

// expect lets a minute pass, and checks that it brings just these messages.
func (s *server) expect(got <-chan binder.Delivery, bodies ...string) (last binder.Delivery) {
	s.Helper()
	time.Sleep(time.Minute)
	if len(got) != len(bodies) {
		s.Fatalf("%d messages came, want %q", len(got), bodies)
	}
	for _, body := range bodies {
		if last = <-got; string(last.Body) != body {
			s.Fatalf("got %q, want %q", last.Body, body)
		}
	}
	return last
}
