package nats_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"example.com/tribus/internal/door/nats"
)

// BenchmarkRelay times one message from a publisher's socket to a subscriber's,
// the work of both clients included.
func BenchmarkRelay(b *testing.B) {
	body := strings.Repeat("x", 128) + "\r\n"
	header := "NATS/1.0\r\nNats-Msg-Id: 0123456789012345678901\r\nContent-Type: application/json\r\n\r\n"
	for _, test := range []struct {
		name, in, out string
		burst         int
	}{
		{"stream", "PUB a 128\r\n" + body, "MSG a 1 128\r\n" + body, 1000},
		{"headers", "HPUB a 81 209\r\n" + header + body, "HMSG a 1 81 209\r\n" + header + body, 1000},
		{"lone", "PUB a 128\r\n" + body, "MSG a 1 128\r\n" + body, 1},
	} {
		b.Run(test.name, func(b *testing.B) {
			f := start(b, nats.Options{})
			subscriber, publisher := f.quiet("SUB a 1\r\n"), f.quiet("")
			check(b, subscriber.conn.SetDeadline(time.Time{}))
			check(b, publisher.conn.SetDeadline(time.Time{}))
			sent, received := []byte(strings.Repeat(test.in, test.burst)), make([]byte, test.burst*len(test.out))
			b.ResetTimer()
			for n := 0; n < b.N; n += test.burst {
				_, err := publisher.conn.Write(sent)
				check(b, err)
				_, err = io.ReadFull(subscriber.reader, received)
				check(b, err)
			}
		})
	}
}
