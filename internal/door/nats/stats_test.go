package nats_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/door/nats"
	"example.com/tribus/internal/router"
)

func TestTotalsOutliveConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const connections, remembered = 1100, 1000
		f := startOnPipes(t, nats.Options{})
		for range connections {
			c := f.quiet("SUB a 1\r\nSUB a 2\r\n")
			c.send("PUB a 3\r\nabc\r\n")
			c.expect("MSG a 1 3\r\nabc\r\nMSG a 2 3\r\nabc\r\n")
			c.conn.Close()
			synctest.Wait()
		}
		stats := f.Stats()
		want := nats.Totals{
			Received:  router.Traffic{Messages: connections, Bytes: 3 * connections},
			Delivered: router.Traffic{Messages: 2 * connections, Bytes: 6 * connections},
		}
		if stats.Totals != want || stats.Admitted != connections || len(stats.Open) != 0 {
			t.Errorf("got %+v of %d connections, want %+v", stats.Totals, stats.Admitted, want)
		}
		if last := stats.Closed[len(stats.Closed)-1]; len(stats.Closed) != remembered || last.ID != connections || last.Reason != "Client Closed" {
			t.Errorf("remembers %d, ending with %+v", len(stats.Closed), last)
		}
	})
}

func TestStatsOfTroubledClients(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startOnPipes(t, nats.Options{MaxPendingBytes: 1 << 20, PingInterval: 2 * time.Second, WriteDeadline: time.Second})
		f.quiet("SUB a 1\r\n")
		publisher := f.quiet(strings.Repeat(kilobytePub, 512))
		stats := f.Stats()
		if pending := stats.Open[0].PendingBytes + stats.Open[1].PendingBytes; pending < 512*len(kilobyteMsg) || stats.Stalls == 0 {
			t.Errorf("%d bytes are pending after %d stalls", pending, stats.Stalls)
		}

		publisher.expect("PING\r\n")
		time.Sleep(time.Second)
		publisher.send("PONG\r\n")
		synctest.Wait()
		if open := f.Stats().Open; len(open) != 1 || open[0].RTT != time.Second || time.Since(open[0].LastActivity) < 4*time.Second {
			t.Errorf("open: %+v", open)
		}

		publisher.expectLast("PING\r\nPING\r\n-ERR 'Stale Connection'\r\n")
		synctest.Wait()
		if stats := f.Stats(); stats.SlowConsumers != 1 || stats.StaleConnections != 1 {
			t.Errorf("got %+v", stats.Totals)
		}
	})
}
