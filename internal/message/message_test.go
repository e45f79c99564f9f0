package message_test

import (
	"bytes"
	"compress/zlib"
	"io"
	"net/netip"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"example.com/tribus/internal/message"
)

func headers(m message.Message) (flat []string) {
	for name, value := range m.Headers() {
		flat = append(flat, string(name), string(value))
	}
	return flat
}

func rocketMQ(a message.RocketMQAttributes, properties string, body []byte) message.Message {
	return message.Message{Dialect: message.RocketMQ, Header: message.AppendRocketMQHeader(nil, a, []byte(properties)), Body: body}
}

func TestHeadersCrossDoors(t *testing.T) {
	for name, c := range map[string]struct {
		m                message.Message
		pairs            []string
		nats, properties string
	}{
		"none": {m: message.Message{Dialect: message.Pairs}},
		"nats": {
			m:          message.Message{Header: []byte("NATS/1.0\r\nA: 1\r\njunk\r\nA:x\x02y \r\n\r\n")},
			pairs:      []string{"A", "1", "A", "x\x02y"},
			nats:       "NATS/1.0\r\nA: 1\r\njunk\r\nA:x\x02y \r\n\r\n",
			properties: "A\x011\x02A\x01x%02y\x02",
		},
		"rocketmq": {
			m:          rocketMQ(message.RocketMQAttributes{}, "TAGS\x01红\x02a b:\x01x\r\nEvil: 1", nil),
			pairs:      []string{"TAGS", "红", "a b:", "x\r\nEvil: 1"},
			nats:       "NATS/1.0\r\nTAGS: 红\r\na%20b%3A: x%0D%0AEvil: 1\r\n\r\n",
			properties: "TAGS\x01红\x02a b:\x01x\r\nEvil: 1",
		},
		"pairs": {
			m:          message.Message{Dialect: message.Pairs, Header: message.AppendPair(message.AppendPair(nil, "k\x01", "v"), "e", "")},
			pairs:      []string{"k\x01", "v", "e", ""},
			nats:       "NATS/1.0\r\nk%01: v\r\ne: \r\n\r\n",
			properties: "k%01\x01v\x02e\x01\x02",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := headers(c.m); !slices.Equal(got, c.pairs) {
				t.Errorf("headers %q, want %q", got, c.pairs)
			}
			if got := c.m.AppendNATSHeader(nil); string(got) != c.nats {
				t.Errorf("NATS block %q, want %q", got, c.nats)
			}
			if got := c.m.AppendRocketMQProperties(nil); string(got) != c.properties {
				t.Errorf("properties %q, want %q", got, c.properties)
			}
		})
	}
}

func TestRocketMQAttributesRoundTrip(t *testing.T) {
	for _, host := range []string{"10.0.0.5:4711", "[2001:db8::1]:80"} {
		want := message.RocketMQAttributes{Flag: -1, SysFlag: 2, ReconsumeTimes: 3, BornMillis: 1 << 41, BornHost: netip.MustParseAddrPort(host)}
		if m := rocketMQ(want, "a\x01b", nil); m.RocketMQAttributes() != want {
			t.Errorf("got %+v, want %+v", m.RocketMQAttributes(), want)
		}
	}
}

func TestPlainBody(t *testing.T) {
	for sysFlag, compressor := range map[int32]func(io.Writer) io.WriteCloser{
		0x001: func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
		0x301: func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
		0x101: func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) },
		0x201: func(w io.Writer) io.WriteCloser { z, _ := zstd.NewWriter(w); return z },
	} {
		compressed := func(plain []byte) message.Message {
			var body bytes.Buffer
			w := compressor(&body)
			if _, err := w.Write(plain); err != nil || w.Close() != nil {
				t.Fatal(err)
			}
			return rocketMQ(message.RocketMQAttributes{SysFlag: sysFlag}, "", body.Bytes())
		}
		want := bytes.Repeat([]byte("order "), 1000)
		m := compressed(want)
		if got, err := m.PlainBody(); err != nil || !bytes.Equal(got, want) {
			t.Errorf("sysFlag %#x: %d bytes, %v", sysFlag, len(got), err)
		}
		m.Body = []byte("not compressed")
		if got, err := m.PlainBody(); err == nil || !bytes.Equal(got, m.Body) {
			t.Errorf("sysFlag %#x, damaged: %q, %v", sysFlag, got, err)
		}
		if sysFlag == 0x101 {
			m = compressed(make([]byte, message.MaxPlainBytes+1))
			if _, err := m.PlainBody(); err == nil {
				t.Error("a body past the bound was inflated")
			}
		}
	}
}

func FuzzHeadersStayText(f *testing.F) {
	f.Add(uint8(message.Pairs), message.AppendPair(nil, "a\r\n", "b\r\n\r\n"))
	f.Add(uint8(message.RocketMQ), message.AppendRocketMQHeader(nil, message.RocketMQAttributes{}, []byte("a\x01b\nc: d\x02")))
	f.Fuzz(func(t *testing.T, dialect uint8, header []byte) {
		m := message.Message{Dialect: message.Dialect(dialect % 3), Header: header}
		want := len(headers(m))
		if got := headers(message.Message{Header: m.AppendNATSHeader(nil)}); len(got) != want {
			t.Errorf("%q became NATS headers %q", headers(m), got)
		}
		if got := headers(rocketMQ(m.RocketMQAttributes(), string(m.AppendRocketMQProperties(nil)), nil)); len(got) != want {
			t.Errorf("%q became properties %q", headers(m), got)
		}
	})
}
