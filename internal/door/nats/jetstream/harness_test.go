package jetstream_test

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/door/nats"
	"example.com/tribus/internal/door/nats/announce"
	"example.com/tribus/internal/door/nats/jetstream"
	"example.com/tribus/internal/door/nats/reply"
	"example.com/tribus/internal/router"
	"example.com/tribus/internal/store/disk/simdisk"
)

// patience bounds every wait for something that should happen.
const patience = 30 * time.Second

// fixture is a door on a simulated disk, with a client.
type fixture struct {
	js.JetStream
	t      testing.TB
	ctx    context.Context
	nc     *natsgo.Conn
	disk   *simdisk.Disk
	broker *broker.Broker
	router *router.Router
	stop   func()
}

func start(t testing.TB) *fixture { return startOn(t, simdisk.New(), jetstream.Options{}) }

func startOn(t testing.TB, d *simdisk.Disk, o jetstream.Options) *fixture {
	o.Broker, o.Router = brokertest.Open(t, d), router.New()
	f := serve(t, o)
	f.disk = d
	return f
}

// serve opens a door on a broker and a router.
func serve(t testing.TB, o jetstream.Options) *fixture {
	o.Replies, o.Logger = reply.New(o.Broker, o.Router), slog.New(slog.NewTextHandler(t.Output(), nil))
	t.Cleanup(announce.New(o.Broker, o.Router, o.Logger).Close)
	door := nats.New(nats.Options{Router: o.Router, JetStream: true, Drain: jetstream.New(o).Drain})
	ln := must(net.Listen("tcp", "127.0.0.1:0"))
	served := make(chan error, 1)
	go func() { served <- door.Serve(ln) }()

	f := connect(t, ln.Addr().String())
	f.broker, f.router = o.Broker, o.Router
	f.stop = sync.OnceFunc(func() {
		f.nc.Close()
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		check(t, door.Shutdown(ctx))
		check(t, <-served)
	})
	t.Cleanup(f.stop)
	return f
}

// afterPowerLoss returns a new door on what has been synced.
func (f *fixture) afterPowerLoss() *fixture {
	image := f.disk.PowerLoss(0)
	f.stop()
	return startOn(f.t, image, jetstream.Options{})
}

func connect(t testing.TB, address string) *fixture {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	nc := must(natsgo.Connect(address, natsgo.NoReconnect(), natsgo.Timeout(patience)))
	t.Cleanup(cancel)
	t.Cleanup(nc.Close)
	return &fixture{JetStream: must(js.New(nc)), t: t, ctx: ctx, nc: nc}
}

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

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func (f *fixture) create(c js.StreamConfig) js.Stream { return must(f.CreateStream(f.ctx, c)) }

func (f *fixture) state(stream string) js.StreamState {
	return must(f.Stream(f.ctx, stream)).CachedInfo().State
}

// send publishes with headers given as names and values.
func (f *fixture) send(subject, body string, headers ...string) (*js.PubAck, error) {
	m := natsgo.NewMsg(subject)
	m.Data = []byte(body)
	for i := 0; i < len(headers); i += 2 {
		m.Header.Add(headers[i], headers[i+1])
	}
	return f.PublishMsg(f.ctx, m)
}

// await asks until a stream's state is as wanted. Each question is a round trip, which paces it.
func (f *fixture) await(stream string, wanted func(js.StreamState) bool) js.StreamState {
	f.t.Helper()
	for {
		state := f.state(stream)
		if wanted(state) {
			return state
		}
		if deadline, _ := f.ctx.Deadline(); time.Until(deadline) < time.Second {
			f.t.Fatalf("stream %s stays at %+v", stream, state)
		}
	}
}

func (f *fixture) awaitSeq(stream string, last uint64) js.StreamState {
	f.t.Helper()
	return f.await(stream, func(s js.StreamState) bool { return s.LastSeq >= last })
}

func (f *fixture) get(stream string, seq uint64) *js.RawStreamMsg {
	return must(must(f.Stream(f.ctx, stream)).GetMsg(f.ctx, seq))
}

func (f *fixture) subscribe(subject string) *natsgo.Subscription {
	sub := must(f.nc.SubscribeSync(subject))
	check(f.t, f.nc.Flush())
	return sub
}
