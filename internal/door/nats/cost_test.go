//go:build !race && (linux || darwin)

// The race detector allocates, and empties pools at random. Other systems start
// a goroutine for each write.

package nats_test

import (
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"example.com/tribus/internal/door/nats"
	"example.com/tribus/internal/router"
)

func TestNoAllocationPerMessageOrRead(t *testing.T) {
	f := start(t, nats.Options{})
	counted := router.NewLocal(func(*router.Publisher, *int) {})
	_, err := f.router.Handle("inbox.>", func(p *router.Publisher, m *router.Message) bool {
		*counted.Of(p)++
		return p.Send(&router.Message{Subject: m.Reply}) && f.router.HasInterest(m.Reply)
	})
	check(t, err)
	subscriber := f.quiet("SUB a 1\r\nSUB work q 2\r\nSUB inbox.* 3\r\n")
	publisher := f.raw()
	publisher.sync("CONNECT {\"verbose\":false,\"headers\":true}\r\n")

	var in, out string
	for i := range 10 {
		inbox := fmt.Sprintf("inbox.%040d", i)
		in += kilobytePub + "HPUB work 30 30\r\n" + headerBlock + "\r\nPUB " + inbox + " a 0\r\n\r\n"
		out += kilobyteMsg + "HMSG work 2 30 30\r\n" + headerBlock + "\r\nMSG " + inbox + " 3 a 0\r\n\r\nMSG a 1 0\r\n\r\n"
	}
	sent, received := []byte(in), make([]byte, len(out))
	allocations := testing.AllocsPerRun(200, func() {
		_, _ = publisher.conn.Write(sent)
		_, _ = io.ReadFull(subscriber.reader, received)
	})
	if allocations != 0 || string(received) != out {
		t.Errorf("%v allocations for each read, which delivered %.100q", allocations, received)
	}
}

func TestIdleConnectionsHoldNoBuffers(t *testing.T) {
	const (
		connections = 100
		budgetBytes = 12 << 10 // both ends; the test's reader has 4 KiB
	)
	f := start(t, nats.Options{})
	before := liveHeapBytes()
	for range connections {
		c := f.quiet("SUB a 1\r\n")
		c.send(strings.Repeat(kilobytePub, 200))
		c.expect(strings.Repeat(kilobyteMsg, 200))
		c.sync("UNSUB 1\r\n")
	}
	if each := (liveHeapBytes() - before) / connections; each > budgetBytes {
		t.Errorf("an idle connection holds %d bytes", each)
	}
}

func liveHeapBytes() int64 {
	runtime.GC()
	runtime.GC() // a pool keeps its contents through one collection
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
