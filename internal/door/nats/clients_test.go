package nats_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	natsgo "github.com/nats-io/nats.go"

	"example.com/tribus/internal/door/nats"
	"example.com/tribus/internal/door/nats/wire"
)

func subscribe(t *testing.T, nc *natsgo.Conn, pattern, queue string) *natsgo.Subscription {
	t.Helper()
	sub, err := nc.QueueSubscribeSync(pattern, queue)
	check(t, err)
	check(t, sub.SetPendingLimits(-1, -1))
	check(t, nc.Flush())
	return sub
}

// arrived counts what sub has been sent, once its publishers have flushed.
func arrived(t *testing.T, nc *natsgo.Conn, sub *natsgo.Subscription) int {
	t.Helper()
	check(t, nc.Flush())
	n, _, err := sub.Pending()
	check(t, err)
	return n
}

func TestClientLearnsAboutTheServer(t *testing.T) {
	nc := start(t, nats.Options{ServerName: "north", MaxPayloadBytes: 99, JetStream: true}).client()
	ip, err := nc.GetClientIP()
	check(t, err)
	jetStream, _ := nc.ConnectedServerJetStream()
	got := fmt.Sprint(nc.ConnectedServerName(), " ", nc.ConnectedServerVersion(), " ", nc.MaxPayload(), nc.HeadersSupported(), jetStream, ip)
	if want := "north " + wire.Version + " 99 true true 127.0.0.1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSecondInfoFollowsTheFirstPong(t *testing.T) {
	c := start(t, nats.Options{}).raw()
	c.send("PING\r\nCONNECT {\"protocol\":1}\r\nPING\r\nPING\r\n")
	c.expect("PONG\r\n+OK\r\nPONG\r\n")
	c.expectInfo(`"connect_info":true,"remote_account":"$G"`)
	c.expect("PONG\r\n")
	c.sync("")
}

func TestRequestReply(t *testing.T) {
	f := start(t, nats.Options{})
	service, caller := f.client(), f.client()
	if _, err := caller.Request("echo", nil, patience); !errors.Is(err, natsgo.ErrNoResponders) {
		t.Fatalf("with no service: %v", err)
	}
	_, err := service.Subscribe("echo", func(m *natsgo.Msg) { _ = m.RespondMsg(&natsgo.Msg{Header: m.Header, Data: m.Data}) })
	check(t, err)
	check(t, service.Flush())

	reply, err := caller.RequestMsg(&natsgo.Msg{Subject: "echo", Header: natsgo.Header{"k": {"v"}}, Data: []byte("hi")}, patience)
	check(t, err)
	if reply.Header.Get("k") != "v" || string(reply.Data) != "hi" {
		t.Errorf("got %v %q", reply.Header, reply.Data)
	}
}

func TestSubscriberWithoutHeadersGetsTheBody(t *testing.T) {
	f := start(t, nats.Options{})
	old := f.raw()
	old.sync("CONNECT {\"verbose\":false}\r\nSUB a 1\r\n")
	f.quiet("HPUB a 30 32\r\n" + headerBlock + "hi\r\n")
	old.expect("MSG a 1 2\r\nhi\r\n")
}

func TestMessagesOfEverySizeKeepTheirOrder(t *testing.T) {
	f := start(t, nats.Options{})
	first, second := f.client(), f.client()
	subs := []*natsgo.Subscription{subscribe(t, first, "a.*", ""), subscribe(t, first, ">", ""), subscribe(t, second, "a.>", "q")}

	source := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(source)
	bodies := [][]byte{nil, source}
	for i := range 200 {
		bodies = append(bodies, source[i:][:1<<(i%18)+i%3-1])
	}
	publisher := f.client()
	for i, body := range bodies {
		check(t, publisher.Publish("a."+strconv.Itoa(i), body))
	}
	for _, sub := range subs {
		for i, body := range bodies {
			m, err := sub.NextMsg(patience)
			check(t, err)
			if m.Subject != "a."+strconv.Itoa(i) || !bytes.Equal(m.Data, body) {
				t.Fatalf("message %d of %d bytes arrived on %s with %d", i, len(body), m.Subject, len(m.Data))
			}
		}
	}
}

func TestQueueGroupSharesAcrossPatterns(t *testing.T) {
	f := start(t, nats.Options{})
	nc, publisher := f.client(), f.client(natsgo.NoEcho())
	literal, wild := subscribe(t, nc, "a.b", "q"), subscribe(t, nc, "a.*", "q")
	other, plain := subscribe(t, nc, "a.b", "r"), subscribe(t, nc, "a.b", "")
	own := subscribe(t, publisher, "a.b", "q")

	const count = 400
	for range count {
		check(t, publisher.Publish("a.b", nil))
	}
	if n := arrived(t, publisher, own); n != 0 {
		t.Errorf("%d messages were echoed", n)
	}
	if a, b := arrived(t, nc, literal), arrived(t, nc, wild); a+b != count || min(a, b) < count/4 {
		t.Errorf("the members got %d and %d of %d", a, b, count)
	}
	if a, b := arrived(t, nc, other), arrived(t, nc, plain); a != count || b != count {
		t.Errorf("another group got %d, and a plain subscriber %d, of %d", a, b, count)
	}
}

func TestDrainingQueueMembersLoseNothing(t *testing.T) {
	f := start(t, nats.Options{})
	var published, handled atomic.Int64
	join := func() (working <-chan struct{}, drain func()) {
		closed, first := make(chan struct{}), make(chan struct{})
		started := sync.OnceFunc(func() { close(first) })
		nc := f.client(natsgo.ClosedHandler(func(*natsgo.Conn) { close(closed) }))
		sub, err := nc.QueueSubscribe("work", "q", func(*natsgo.Msg) { handled.Add(1); started() })
		check(t, err)
		check(t, sub.SetPendingLimits(-1, -1))
		check(t, nc.Flush())
		return first, func() {
			check(t, nc.Drain())
			receive(t, closed)
		}
	}
	_, drainLast := join()

	var publishers sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	for range 2 {
		nc := f.client()
		publishers.Go(func() {
			for nc.Flush() == nil && ctx.Err() == nil {
				for range 200 {
					if nc.Publish("work", nil) == nil {
						published.Add(1)
					}
				}
			}
		})
	}
	for range 10 {
		working, drain := join()
		receive(t, working)
		drain()
	}
	stop()
	publishers.Wait()
	drainLast()
	if handled.Load() != published.Load() {
		t.Errorf("%d of %d messages were handled", handled.Load(), published.Load())
	}
}
