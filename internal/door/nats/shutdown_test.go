package nats_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	natsgo "github.com/nats-io/nats.go"

	"example.com/tribus/internal/door/nats"
	"example.com/tribus/internal/router"
)

func TestHooksRunBeforePongAndAtTheEnd(t *testing.T) {
	f := start(t, nats.Options{})
	batches := make(chan string, 8)
	batch := router.NewLocal(func(p *router.Publisher, bodies *string) {
		p.Send(&router.Message{Subject: []byte("done")})
		batches <- *bodies
		*bodies = ""
	})
	_, err := f.router.Handle("a", func(p *router.Publisher, m *router.Message) bool {
		*batch.Of(p) += string(m.Body)
		return true
	})
	check(t, err)

	c := f.quiet("SUB done 1\r\n")
	c.send("PUB a done 1\r\n1\r\nPUB a 1\r\n2\r\nPING\r\nPUB a 1\r\n3\r\nbad")
	c.expectLast("MSG done 1 0\r\n\r\nPONG\r\nMSG done 1 0\r\n\r\n" + unknownOperation)
	if first, second := receive(t, batches), receive(t, batches); first != "12" || second != "3" {
		t.Errorf("the batches were %q and %q", first, second)
	}
}

func TestHalfClosedClientGetsItsOutput(t *testing.T) {
	c := start(t, nats.Options{}).quiet("SUB a 1\r\n")
	c.send(strings.Repeat(kilobytePub, 10<<10))
	check(t, c.conn.(*net.TCPConn).CloseWrite())
	c.expectLast(strings.Repeat(kilobyteMsg, 10<<10))
}

func TestShutdownDrainsAndThenFlushes(t *testing.T) {
	r := router.New()
	var c *rawClient
	draining := make(chan struct{})
	f := start(t, nats.Options{Router: r, Drain: func(context.Context) {
		_, _ = c.conn.Write([]byte("PUB late 0\r\n\r\n"))
		p := r.NewPublisher()
		p.Send(&router.Message{Subject: []byte("ack")})
		p.Flush()
		close(draining)
	}})
	c = f.quiet("SUB a 1\r\nSUB ack 2\r\nSUB late 3\r\n")
	const backlog = 10 << 10 // more than a socket holds
	f.quiet(strings.Repeat(kilobytePub, backlog)).conn.Close()

	done := make(chan error)
	go func() { done <- f.Shutdown(context.Background()) }()
	receive(t, draining)
	c.expectLast(strings.Repeat(kilobyteMsg, backlog) + "MSG ack 2 0\r\n\r\n")
	check(t, receive(t, done))
}

func TestShutdownGivesUpWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startOnPipes(t, nats.Options{})
		stopped := f.quiet("SUB a 1\r\n")
		f.quiet(kilobytePub)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := f.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Shutdown returned %v", err)
		}
		stopped.expectLast("")
	})
}

func TestLameDuckClosesClientsOneByOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startOnPipes(t, nats.Options{LameDuckGrace: 5 * time.Second, LameDuckDuration: 6 * time.Second})
		old, modern := f.quiet(""), f.raw()
		modern.sync("CONNECT {\"verbose\":false,\"protocol\":1}\r\n")
		modern.expectInfo("connect_info")

		began, done := time.Now(), make(chan error)
		go func() { done <- f.LameDuck(t.Context()) }()
		modern.expectInfo(`"ldm":true`)
		if _, err := f.dial(); err == nil {
			t.Error("a new client was accepted")
		}
		closedAfter := make(chan time.Duration)
		for _, c := range []*rawClient{old, modern} {
			c.sync("")
			go func() {
				_, _ = c.reader.ReadByte()
				closedAfter <- time.Since(began)
			}()
		}
		if first, second := <-closedAfter, <-closedAfter; first != 5*time.Second || second != 5500*time.Millisecond {
			t.Errorf("the clients were closed after %v and %v", first, second)
		}
		check(t, <-done)
	})
}

func TestLameDuckEndsWhenClientsLeave(t *testing.T) {
	f := start(t, nats.Options{LameDuckGrace: time.Hour, LameDuckDuration: 2 * time.Hour})
	f.client(natsgo.LameDuckModeHandler(func(nc *natsgo.Conn) { nc.Close() }))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	check(t, f.LameDuck(ctx))
}
