package nats_test

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/door/nats"
)

func TestMaxConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startOnPipes(t, nats.Options{MaxConnections: 1})
		first := f.quiet("")
		f.raw().expectLast("-ERR 'maximum connections exceeded'\r\n")
		first.sync("")
		first.conn.Close()
		synctest.Wait()
		f.quiet("")
	})
}

func TestMaxSubscriptions(t *testing.T) {
	c := start(t, nats.Options{MaxSubscriptions: 1}).quiet("SUB a 1\r\n")
	c.send("SUB b 2\r\nPUB b 0\r\n\r\nUNSUB 1\r\nSUB c 3\r\nPUB c 0\r\n\r\n")
	c.expect("-ERR 'maximum subscriptions exceeded'\r\nMSG c 3 0\r\n\r\n")
}

func TestConfiguredSizeLimits(t *testing.T) {
	f := start(t, nats.Options{MaxPayloadBytes: 2, MaxControlLineBytes: 100})
	for frames, want := range map[string]string{
		"PUB a 3\r\n":                       "-ERR 'Maximum Payload Violation'\r\n",
		"SUB " + strings.Repeat("a", 1<<20): "-ERR 'maximum control line exceeded'\r\n",
	} {
		c := f.quiet("PUB a 2\r\nok\r\n")
		c.send(frames)
		c.expectLast(want)
	}
}

func TestOnlySilentClientsArePruned(t *testing.T) {
	const interval = time.Second
	synctest.Test(t, func(t *testing.T) {
		f := startOnPipes(t, nats.Options{PingInterval: interval})
		began := time.Now()
		f.raw().expectLast("PING\r\nPING\r\n-ERR 'Stale Connection'\r\n")
		if lasted := time.Since(began); lasted != 3*interval {
			t.Errorf("a silent client lasted %v", lasted)
		}

		answering := f.quiet("")
		for range 5 {
			answering.expect("PING\r\n")
			answering.send("PONG\r\n")
		}
		answering.conn.Close()

		busy := f.quiet("")
		for range 10 {
			time.Sleep(interval * 2 / 3)
			busy.sync("PUB a 0\r\n\r\n")
		}
	})
}

// A kilobyte message on the subject "a", as published and as delivered.
var (
	kilobyte    = strings.Repeat("x", 1024) + "\r\n"
	kilobytePub = "PUB a 1024\r\n" + kilobyte
	kilobyteMsg = "MSG a 1 1024\r\n" + kilobyte
)

func TestStoppedSubscriberIsCutOffAndCostsLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		f := startOnPipes(t, nats.Options{MaxPendingBytes: 16 << 20, Logger: slog.New(slog.NewTextHandler(&log, nil))})
		stopped, publisher, unrelated := f.quiet("SUB a 1\r\n"), f.quiet(""), f.quiet("SUB b 1\r\n")
		began := time.Now()
		for range 20 {
			publisher.sync(strings.Repeat(kilobytePub, 1024))

			before := time.Now()
			unrelated.send("PUB b 0\r\n\r\n")
			unrelated.expect("MSG b 1 0\r\n\r\n")
			if waited := time.Since(before); waited > 0 {
				t.Fatalf("unrelated traffic waited %v", waited)
			}
		}
		if waited := time.Since(began); waited > time.Second {
			t.Errorf("the publisher was held up for %v", waited)
		}
		stopped.expectLast("")
		synctest.Wait()
		if f.router.HasInterest([]byte("a")) || !strings.Contains(log.String(), "slow NATS consumer") {
			t.Errorf("the subscription remains, or the log does not say why not: %s", &log)
		}
	})
}

func TestBlockedWriteClosesTheSubscriber(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startOnPipes(t, nats.Options{WriteDeadline: time.Second})
		stopped := f.quiet("SUB a 1\r\n")
		f.quiet(kilobytePub)
		time.Sleep(2 * time.Second)
		stopped.expectLast("")
	})
}

func TestSlowerSubscriberPacesThePublisher(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const bursts, burstMessages = 200, 100 // ten times the limit
		f := startOnPipes(t, nats.Options{MaxPendingBytes: 2 << 20})
		slower, publisher := f.quiet("SUB a 1\r\n"), f.quiet("")
		go func() { _, _ = io.WriteString(publisher.conn, strings.Repeat(kilobytePub, bursts*burstMessages)) }()
		for range bursts {
			time.Sleep(10 * time.Millisecond)
			slower.expect(strings.Repeat(kilobyteMsg, burstMessages))
		}
	})
}

func TestStoppedSubscriberOnARealSocket(t *testing.T) {
	f := start(t, nats.Options{MaxPendingBytes: 1 << 20})
	gone := make(chan struct{})
	f.quiet("SUB a 1\r\n")
	defer f.router.WatchInterest("a", func() { close(gone) })()

	publisher := f.quiet("SUB b 1\r\n")
	for i := 0; f.router.HasInterest([]byte("a")); i++ {
		publisher.send(strings.Repeat(kilobytePub, 256) + fmt.Sprintf("PUB b r%d 0\r\n\r\n", i))
		publisher.expect(fmt.Sprintf("MSG b 1 r%d 0\r\n\r\n", i))
	}
	receive(t, gone)
}

func TestAdvertisedAddress(t *testing.T) {
	if info := start(t, nats.Options{AdvertiseHost: "nats.example", AdvertisePort: 443}).raw().info; !strings.Contains(info, `"host":"nats.example","port":443`) {
		t.Errorf("got %s", info)
	}
}

func TestHeadersCanBeWithheld(t *testing.T) {
	f := start(t, nats.Options{NoHeaders: true})
	if f.client().HeadersSupported() {
		t.Error("the client was offered headers")
	}
	insistent := f.raw()
	insistent.send(quietConnect)
	insistent.expectLast("-ERR 'no responders requires headers support'\r\n")
}
