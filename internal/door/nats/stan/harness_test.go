package stan_test

import (
	"context"
	"flag"
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
	stango "github.com/nats-io/stan.go"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/door/nats"
	"example.com/tribus/internal/door/nats/mesh"
	"example.com/tribus/internal/door/nats/reply"
	"example.com/tribus/internal/door/nats/stan"
	"example.com/tribus/internal/router"
	"example.com/tribus/internal/store/disk/simdisk"
)

var reference = flag.String("reference", "", "run the tests of shared behaviour against this nats-streaming-server `binary`")

const (
	cluster = "test-cluster"
	// patience bounds every wait for something that should happen.
	patience = 30 * time.Second
)

type fixture struct {
	t       testing.TB
	address string

	// These are nil against the reference.
	disk    *simdisk.Disk
	broker  *broker.Broker
	router  *router.Router
	options stan.Options
	stop    func()
}

// start is for a test that nats-streaming-server passes too.
func start(t *testing.T) *fixture {
	if *reference == "" {
		return startTribus(t, stan.Options{})
	}
	t.Parallel()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	f := &fixture{t: t, address: ln.Addr().String()}
	check(t, ln.Close())
	port := strconv.Itoa(ln.Addr().(*net.TCPAddr).Port)
	server := exec.CommandContext(t.Context(), *reference, "-a", "127.0.0.1", "-p", port, "-st", "file", "--dir", t.TempDir())
	check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	eventually(t, "the reference is ready", func() bool {
		c, err := stango.Connect(cluster, "ready", stango.NatsURL(f.address))
		return err == nil && c.Close() == nil
	})
	return f
}

func startTribus(t *testing.T, options stan.Options) *fixture {
	t.Parallel()
	return startAlone(t, options)
}

// startAlone is for a test that looks at the whole process.
func startAlone(t *testing.T, options stan.Options) *fixture {
	f := &fixture{t: t, address: "127.0.0.1:0", disk: simdisk.New(), options: options}
	f.boot()
	return f
}

func (f *fixture) boot() {
	f.broker, f.router = brokertest.Open(f.t, f.disk), router.New()
	f.serve(nil)
}

// serve opens the door on f's broker and router. links is nil on a single node.
func (f *fixture) serve(links *mesh.Mesh) {
	t, options := f.t, f.options
	options.Broker, options.Router, options.ClusterID = f.broker, f.router, cluster
	options.Gatherer = reply.New(f.broker, options.Router)
	streaming, err := stan.New(options)
	check(t, err)
	core := nats.New(nats.Options{Router: options.Router, Mesh: links, Drain: func(ctx context.Context) {
		check(t, options.Gatherer.Drain(ctx))
		streaming.Close()
	}})
	ln, err := net.Listen("tcp", f.address)
	check(t, err)
	f.address = ln.Addr().String()
	served := make(chan error, 1)
	go func() { served <- core.Serve(ln); close(served) }()
	f.stop = func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		check(t, core.Shutdown(ctx))
		check(t, <-served)
	}
	t.Cleanup(f.stop)
}

// losePower starts again on the same port, with only what had been synced, and waits until the
// given clients are back.
func (f *fixture) losePower(clients ...stango.Conn) {
	f.t.Helper()
	reconnects := make([]uint64, len(clients))
	for i, c := range clients {
		reconnects[i] = c.NatsConn().Stats().Reconnects
	}
	f.disk = f.disk.PowerLoss(1)
	f.stop()
	f.boot()
	for i, c := range clients {
		nc := c.NatsConn()
		eventually(f.t, "the client reconnects", func() bool { return nc.Stats().Reconnects > reconnects[i] && nc.Flush() == nil })
	}
}

func (f *fixture) core() *natsgo.Conn {
	f.t.Helper()
	nc, err := natsgo.Connect(f.address, natsgo.MaxReconnects(-1), natsgo.ReconnectWait(time.Millisecond), natsgo.ReconnectJitter(0, 0))
	check(f.t, err)
	f.t.Cleanup(nc.Close)
	return nc
}

func (f *fixture) tryConnect(id string, options ...stango.Option) (stango.Conn, error) {
	return stango.Connect(cluster, id, append([]stango.Option{stango.NatsConn(f.core()), stango.ConnectWait(patience)}, options...)...)
}

func (f *fixture) connect(id string, options ...stango.Option) stango.Conn {
	f.t.Helper()
	c, err := f.tryConnect(id, options...)
	check(f.t, err)
	return c
}

// publish sends the messages "from" to "through", each with its number as its body.
func (f *fixture) publish(c stango.Conn, channel string, from, through int) {
	f.t.Helper()
	acks := make(chan error, through-from+1)
	for n := from; n <= through; n++ {
		_, err := c.PublishAsync(channel, []byte(strconv.Itoa(n)), func(_ string, err error) { acks <- err })
		check(f.t, err)
	}
	for range cap(acks) {
		check(f.t, receive(f.t, acks))
	}
}

// reader is a subscription that acks only when told to.
type reader struct {
	stango.Subscription
	t        testing.TB
	messages chan *stango.Msg
}

func (f *fixture) subscribe(c stango.Conn, channel, queue string, options ...stango.SubscriptionOption) *reader {
	f.t.Helper()
	r := &reader{t: f.t, messages: make(chan *stango.Msg, 10_000)}
	options = append([]stango.SubscriptionOption{stango.SetManualAckMode(), stango.AckWait(time.Hour)}, options...)
	var err error
	r.Subscription, err = c.QueueSubscribe(channel, queue, func(m *stango.Msg) { r.messages <- m }, options...)
	check(f.t, err)
	return r
}

// expect takes the next deliveries. Each is written as its sequence, with "+n" for its nth redelivery.
func (r *reader) expect(want ...string) []*stango.Msg {
	r.t.Helper()
	var messages []*stango.Msg
	for _, want := range want {
		m := receive(r.t, r.messages)
		got := strconv.FormatUint(m.Sequence, 10)
		if string(m.Data) != got {
			r.t.Fatalf("message %s has the body %q", got, m.Data)
		}
		if m.Redelivered || m.RedeliveryCount > 0 {
			got += fmt.Sprintf("+%d", m.RedeliveryCount)
		}
		if got != want || m.Redelivered != (m.RedeliveryCount > 0) {
			r.t.Fatalf("got message %s (redelivered: %t), want %s", got, m.Redelivered, want)
		}
		messages = append(messages, m)
	}
	return messages
}

func (r *reader) ack(messages ...*stango.Msg) {
	r.t.Helper()
	for _, m := range messages {
		check(r.t, m.Ack())
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || err.Error() != want {
		t.Errorf("got error %v, want %q", err, want)
	}
}

func receive[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatal("nothing arrived")
		panic("unreachable")
	}
}

func eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for tick := time.Tick(2 * time.Millisecond); !happened(); <-tick {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
