// Package brokertest gives tests a broker on a simulated disk.
package brokertest

import (
	"log/slog"
	"testing"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/store/disk/simdisk"
)

// New returns an empty broker, which is closed when the test ends.
func New(t testing.TB) *broker.Broker { return Open(t, simdisk.New()) }

// Open returns a broker on a given disk, such as what a power loss left of another's.
func Open(t testing.TB, d *simdisk.Disk) *broker.Broker {
	t.Helper()
	b, err := broker.Open(smallOptions(d))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := b.Close(); err != nil {
			t.Error(err)
		}
	})
	return b
}

func smallOptions(d *simdisk.Disk) broker.Options {
	return broker.Options{
		FS: d, Dir: "/data", Logger: slog.New(slog.DiscardHandler),
		SegmentBytes: 1 << 20, JournalFileBytes: 256 << 10, CheckpointBytes: 4 << 20,
	}
}
