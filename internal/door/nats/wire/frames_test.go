package wire_test

import (
	"fmt"
	"testing"

	"example.com/tribus/internal/door/nats/wire"
)

func TestGoldenOutput(t *testing.T) {
	a, r, header := []byte("a"), []byte("r"), []byte("NATS/1.0\r\n\r\n")
	for want, got := range map[string][]byte{
		"MSG a 1 r 5\r\n":                    wire.AppendMessageHead(nil, a, "1", r, nil, 5),
		"HMSG a 1 12 17\r\nNATS/1.0\r\n\r\n": wire.AppendMessageHead(nil, a, "1", nil, header, 5),
		"NATS/1.0 503\r\n\r\n":               wire.AppendStatus(nil, 503, ""),
		"NATS/1.0 408 Request Timeout\r\nA: 1\r\nB: 2\r\n\r\n": wire.AppendStatus(nil, 408, "Request Timeout",
			wire.Field{Name: "A", Value: "1"}, wire.Field{Name: "B", Value: "2"}),
		"NATS/1.0 400 a  b\r\nA: 1 B: 2\r\n\r\n": wire.AppendStatus(nil, 400, "a\r\nb", wire.Field{Name: "A", Value: "1\nB: 2"}),
		"-ERR 'Stale Connection'\r\n":            wire.ErrStaleConnection.Frame(),
		`INFO {"server_id":"","server_name":"a\r\nb","version":"","proto":0,"go":"","host":"","port":0,` +
			`"headers":false,"max_payload":0,"ldm":true} ` + "\r\n": (&wire.Info{ServerName: "a\r\nb", LameDuck: true}).Frame(),
	} {
		if string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestSizesAreDecimal(t *testing.T) {
	for size := range 1100 {
		got, want := wire.AppendMessageHead(nil, []byte("a"), "1", nil, nil, size), fmt.Sprintf("MSG a 1 %d\r\n", size)
		if string(got) != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}
