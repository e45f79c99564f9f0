package wire_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/tribus/internal/door/nats/wire"
)

var parser = wire.Parser{MaxControlLineBytes: 48, MaxPayloadBytes: 16, Headers: true}

var goldenInput = map[string]string{
	"PUB a 2\r\nhi\r\n":                             `pub "a" "" "" "hi"`,
	"pub\ta  r \t0 \n\r\n":                          `pub "a" "r" "" ""`,
	"PUB a.long.subject.ü a.long.reply 1\r\n\n\r\n": `pub "a.long.subject.ü" "a.long.reply" "" "\n"`,
	"PUB abc\x00\x01!defghi 00\r\n\r\n":             `pub "abc\x00\x01!defghi" "" "" ""`,
	"HPUB a 12 14\r\nNATS/1.0\r\n\r\nhi\r\n":        `pub "a" "" "NATS/1.0\r\n\r\n" "hi"`,
	"HPUB a r 1 1\r\nh\r\n":                         `pub "a" "r" "h" ""`,
	"SUB a.* 1\r\nSUB a q x\r\n":                    `sub "a.*" "" "1"|sub "a" "q" "x"`,
	"UNSUB 1 5\r\nUNSUB 1\r\nUNSUB 1 x\r\n":         `unsub "1" 5|unsub "1" 0|unsub "1" 0`,
	"PING\r\npong\n+OK\r\nINFO {}\r\n":              `ping|pong|ignored|ignored`,
	"CONNECT {}\r\n-ERR 'x'\r\n":                    `connect " {}"|err "'x'"`,
	"PING\r\nPUB a 2\r\nhi\r":                       `ping`,
	"PING\r\nPIX":                                   `ping|Unknown Protocol Operation`,
	"MSG a 1 0\r\n":                                 `Unknown Protocol Operation`,
	"PUB a 1\r\nab":                                 `Unknown Protocol Operation`,
	"PUB a 1\r\na\rb":                               `Unknown Protocol Operation`,
	"PUB a 17\r\n":                                  `Maximum Payload Violation`,
	"HPUB a 1 17\r\n":                               `Maximum Payload Violation`,
	"PUB a 9999999999\r\n":                          `malformed control line`,
	"PUB a +1\r\n":                                  `malformed control line`,
	"PUB a b c 1\r\n":                               `malformed control line`,
	"HPUB a b c 1 1\r\n":                            `malformed control line`,
	"HPUB a x 1\r\n":                                `malformed control line`,
	"PUB a\rPING 0\r\n\r\n":                         `malformed control line`,
	"SUB a 1\r\r\n":                                 `malformed control line`,
	"SUB \r\n":                                      `malformed control line`,
	"PING" + strings.Repeat(" ", 48) + "\r\n":       `ping`,
	"PING" + strings.Repeat(" ", 49) + "\n":         `maximum control line exceeded`,
	"SUB " + strings.Repeat("a", 50):                `maximum control line exceeded`,
}

func TestParseGoldenFrames(t *testing.T) {
	for input, want := range goldenInput {
		for _, step := range []int{len(input), 1} {
			if got := transcribe(t, []byte(input), step); got != want {
				t.Errorf("%q, %d bytes at a time:\ngot  %s\nwant %s", input, step, got, want)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for input := range goldenInput {
		f.Add([]byte(input), uint8(0))
	}
	f.Fuzz(func(t *testing.T, input []byte, step uint8) {
		whole, split := transcribe(t, input, len(input)+1), transcribe(t, input, int(step)+1)
		if whole != split {
			t.Fatalf("whole: %s\nsplit: %s", whole, split)
		}
	})
}

// transcribe describes the frames of input, which arrives step bytes at a time.
func transcribe(t *testing.T, input []byte, step int) string {
	var (
		lines    []string
		buffered []byte
		op       wire.Op
	)
	for piece := range slices.Chunk(input, step) {
		buffered = append(buffered, piece...)
		for {
			n, err := parser.Parse(slices.Clip(buffered), &op)
			if err != nil {
				return strings.Join(append(lines, err.Error()), "|")
			}
			if n == 0 {
				break
			}
			if bytes.ContainsAny(slices.Concat(op.Subject, op.Reply, op.Queue, op.SID), " \t\r\n") {
				t.Fatalf("%s would break the line it is relayed in", describe(&op))
			}
			lines, buffered = append(lines, describe(&op)), buffered[n:]
		}
		if len(buffered) > len("CONNECT\r\n\r\n")+parser.MaxControlLineBytes+parser.MaxPayloadBytes {
			t.Fatalf("still waiting after %d bytes", len(buffered))
		}
	}
	return strings.Join(lines, "|")
}

func describe(op *wire.Op) string {
	switch op.Verb {
	case wire.Pub:
		return fmt.Sprintf("pub %q %q %q %q", op.Subject, op.Reply, op.Header, op.Body)
	case wire.Sub:
		return fmt.Sprintf("sub %q %q %q", op.Subject, op.Queue, op.SID)
	case wire.Unsub:
		return fmt.Sprintf("unsub %q %d", op.SID, op.Limit)
	case wire.Connect:
		return fmt.Sprintf("connect %q", op.Text)
	case wire.ClientErr:
		return fmt.Sprintf("err %q", op.Text)
	}
	return map[wire.Verb]string{wire.Ping: "ping", wire.Pong: "pong", wire.Ignored: "ignored"}[op.Verb]
}
