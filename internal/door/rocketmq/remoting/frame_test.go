package remoting

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"
)

// frame puts the preamble before a header and a body.
func frame(s Serialization, header, body string) []byte {
	b := appendInt32(nil, int32(4+len(header)+len(body)))
	b = appendInt32(b, int32(s)<<24|int32(len(header)))
	return append(b, header+body...)
}

// plain is a Command that owns its bytes and can be compared.
type plain struct {
	Header
	Remark, Body string
	Fields       map[string]string
}

func plainOf(c *Command) plain {
	p := plain{c.Header, string(c.Remark), string(c.Body), map[string]string{}}
	for _, f := range c.Fields {
		p.Fields[string(f.Name)] = string(c.Field(string(f.Name)))
	}
	return p
}

var goldenRequests = []struct {
	name string
	wire []byte
	want plain
}{
	{
		"Java send",
		frame(JSON, `{"code":310,"extFields":{"a":"p","b":"orders","e":"3","g":"1700000000000","i":"TAGS\u0001订单\u0002WAIT\u0001true","m":"false"},"flag":0,"language":"JAVA","opaque":7,"serializeTypeCurrentRPC":"JSON","version":479}`, "hello"),
		plain{Header{Code: SendMessageV2, Opaque: 7}, "", "hello", map[string]string{
			"a": "p", "b": "orders", "e": "3", "g": "1700000000000", "i": "TAGS\x01订单\x02WAIT\x01true", "m": "false",
		}},
	},
	{
		"Go heartbeat",
		frame(JSON, `{"code":34,"language":"GO","version":317,"opaque":-2,"flag":0,"remark":"","extFields":null}`, "{}"),
		plain{Header{Code: HeartBeat, Opaque: -2}, "", "{}", map[string]string{}},
	},
	{
		"loose types, white space and unknown keys",
		frame(JSON, ` { "x" : [1.5E+3, {"y":[]}], "code" : 30, "flag":2, "extFields":{"queueId":1,"on":true,"none":null,"empty":""} }`+"\n", ""),
		plain{Header{Code: GetMaxOffset, Flag: 2}, "", "", map[string]string{"queueId": "1", "on": "true"}},
	},
	{
		"every escape",
		frame(JSON, `{"code":0,"remark":"\"\\\/\b\f\n\r\t\u00e9\ud83d\ude00\ud83d\u0041"}`, ""),
		plain{Header{}, "\"\\/\b\f\n\r\té😀\uFFFDA", "", map[string]string{}},
	},
	{
		"binary",
		frame(Binary, "\x00\x69\x00\x01\xdf\x00\x00\x00\x09\x00\x00\x00\x02"+"\x00\x00\x00\x02hi"+
			"\x00\x00\x00\x11"+"\x00\x05topic\x00\x00\x00\x06orders", "body"),
		plain{Header{GetRouteInfoByTopic, 9, 2, Binary}, "hi", "body", map[string]string{"topic": "orders"}},
	},
}

func TestDecodeGolden(t *testing.T) {
	for _, g := range goldenRequests {
		t.Run(g.name, func(t *testing.T) {
			var c Command
			for cut := range len(g.wire) {
				if n, err := c.Decode(g.wire[:cut]); n != 0 || err != nil {
					t.Fatalf("first %d bytes: got %d, %v", cut, n, err)
				}
			}
			n, err := c.Decode(append(bytes.Clone(g.wire), "next"...))
			if n != len(g.wire) || err != nil {
				t.Fatalf("got %d, %v; want %d", n, err, len(g.wire))
			}
			if got := plainOf(&c); !reflect.DeepEqual(got, g.want) {
				t.Errorf("got  %+v\nwant %+v", got, g.want)
			}
		})
	}
}

func TestEncodeGolden(t *testing.T) {
	for s, want := range map[Serialization][]byte{
		JSON: frame(JSON, `{"code":19,"language":"GO","version":479,"opaque":7,"flag":1,"remark":"a\"\u000a","extFields":{"n":"-5","t":"x\\"}}`, "body"),
		Binary: frame(Binary, "\x00\x13\x09\x01\xdf\x00\x00\x00\x07\x00\x00\x00\x01"+"\x00\x00\x00\x03a\"\n"+
			"\x00\x00\x00\x12"+"\x00\x01n\x00\x00\x00\x02-5"+"\x00\x01t\x00\x00\x00\x02x\\", "body"),
	} {
		f := StartFrame([]byte("before"), Header{Opaque: 7, Serialization: s}.Response(PullNotFound), "a\"\n")
		f.Int("n", -5)
		f.Text("t", `x\`)
		if got := f.Finish([]byte("body")); string(got) != "before"+string(want) {
			t.Errorf("serialization %d:\ngot  %q\nwant %q", s, got, want)
		}
	}
}

var malformedFrames = map[string][]byte{
	"too short":             {0, 0, 0, 3},
	"too long":              {1, 0, 0, 0},
	"negative length":       {0xFF, 0xFF, 0xFF, 0xFF},
	"header past the frame": {0, 0, 0, 4, 0, 0, 0, 1},
	"unknown serialization": frame(2, `{"code":1}`, ""),
	"empty header":          frame(JSON, ``, ""),
	"no code":               frame(JSON, `{}`, ""),
	"code out of range":     frame(JSON, `{"code":4294967306}`, ""),
	"unclosed object":       frame(JSON, `{"code":1`, "}"),
	"unclosed string":       frame(JSON, `{"code":1,"remark":"a\"}`, ""),
	"bad escape":            frame(JSON, `{"code":1,"remark":"\u12G4"}`, ""),
	"trailing comma":        frame(JSON, `{"code":1,}`, ""),
	"trailing text":         frame(JSON, `{"code":1}x`, ""),
	"bare word":             frame(JSON, `{"code":1,"x":yes}`, ""),
	"object as a field":     frame(JSON, `{"code":1,"extFields":{"a":{}}}`, ""),
	"deep nesting":          frame(JSON, `{"code":1,"x":`+strings.Repeat("[", 99)+strings.Repeat("]", 99)+`}`, ""),
	"too many fields":       frame(JSON, `{"code":1,"extFields":{`+strings.Repeat(`"a":"b",`, maxFields)+`"a":"b"}}`, ""),
	"short binary header":   frame(Binary, "\x00\x0a\x00", ""),
	"negative remark":       frame(Binary, strings.Repeat("\x00", 13)+"\xff\xff\xff\xff\x00\x00\x00\x00", ""),
	"field past its end":    frame(Binary, strings.Repeat("\x00", 17)+"\x00\x00\x00\x03\x00\x09a", ""),
}

func TestDecodeMalformed(t *testing.T) {
	for name, wire := range malformedFrames {
		if n, err := new(Command).Decode(bytes.Clone(wire)); n != 0 || !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: got %d, %v", name, n, err)
		}
	}
}

func TestSendAndItsAnswerAllocateNothing(t *testing.T) {
	var c Command
	var in, out []byte
	allocs := testing.AllocsPerRun(100, func() {
		in = append(in[:0], goldenRequests[0].wire...)
		_, _ = c.Decode(in)
		send, err := c.Send()
		if err != nil || send.QueueID != 3 || send.BornMillis != 1700000000000 {
			t.Fatalf("got %+v, %v", send, err)
		}
		f := StartFrame(out[:0], c.Response(Success), "")
		f.Int("queueOffset", send.BornMillis)
		out = f.Finish(nil)
	})
	if allocs > 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func TestArgsNameTheFirstBadField(t *testing.T) {
	c := Command{Fields: []Field{{[]byte("big"), []byte("2147483648")}}}
	args := c.Args()
	if args.Int64("big") != 1<<31 || args.OptionalInt32("absent") != 0 || args.Err() != nil {
		t.Fatalf("valid reads failed: %v", args.Err())
	}
	args.Int32("big")
	args.Bytes("absent")
	if err := args.Err(); err == nil || !strings.Contains(err.Error(), `"big"`) {
		t.Errorf("got %v", err)
	}
}

func readAll(r *Reader) (frames []plain, err error) {
	for {
		readErr := r.Fill()
		c, err := r.Next()
		for ; c != nil; c, err = r.Next() {
			frames = append(frames, plainOf(c))
		}
		if err != nil {
			return frames, err
		}
		if readErr != nil {
			return frames, readErr
		}
	}
}

func TestReaderIgnoresHowBytesArrive(t *testing.T) {
	var stream []byte
	var want []plain
	for _, bodyBytes := range []int{minReadBytes, 2*maxReadBytes + 1, 0} {
		body := strings.Repeat("x", bodyBytes)
		stream = append(stream, frame(JSON, `{"code":0}`, body)...)
		want = append(want, plain{Body: body, Fields: map[string]string{}})
		for _, g := range goldenRequests {
			stream, want = append(stream, g.wire...), append(want, g.want)
		}
	}
	for _, split := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader, func(r io.Reader) io.Reader { return r }} {
		got, err := readAll(NewReader(split(bytes.NewReader(stream))))
		if !errors.Is(err, io.EOF) || !reflect.DeepEqual(got, want) {
			t.Errorf("got %d frames and %v, want the %d that were sent", len(got), err, len(want))
		}
	}
}

func TestReaderMemoryFollowsBytesReceived(t *testing.T) {
	largest := frame(JSON, `{"code":0}`, strings.Repeat("x", MaxFrameBytes-18))
	for _, received := range []int{100, 100_000, 3 << 20} {
		r := NewReader(bytes.NewReader(largest[:received]))
		_, _ = readAll(r)
		if len(r.buf) > max(minReadBytes, 2*received) {
			t.Errorf("holds %d bytes after receiving %d", len(r.buf), received)
		}
	}

	sources := []io.Reader{bytes.NewReader(largest)}
	for range shrinkAfterReads + 1 {
		sources = append(sources, bytes.NewReader(goldenRequests[0].wire))
	}
	r := NewReader(io.MultiReader(sources...))
	if frames, _ := readAll(r); len(frames) != len(sources) || len(r.buf) != minReadBytes {
		t.Errorf("read %d of %d frames and still holds %d bytes", len(frames), len(sources), len(r.buf))
	}
}

// FuzzDecode checks that whatever decodes survives both encoders unchanged.
func FuzzDecode(f *testing.F) {
	for _, g := range goldenRequests {
		f.Add(g.wire)
	}
	for _, wire := range malformedFrames {
		f.Add(wire)
	}
	f.Fuzz(func(t *testing.T, wire []byte) {
		var c Command
		if n, _ := c.Decode(bytes.Clone(wire)); n == 0 {
			return
		}
		_, _ = c.Send()
		c.Code &= 0x7FFF // all that a binary header holds
		for _, c.Serialization = range []Serialization{JSON, Binary} {
			out := StartFrame(nil, c.Header, string(c.Remark))
			for _, field := range c.Fields {
				if len(field.Name) > 0xFFFF {
					return
				}
				out.Bytes(string(field.Name), field.Value)
			}
			var again Command
			if _, err := again.Decode(out.Finish(c.Body)); err != nil || !reflect.DeepEqual(plainOf(&again), plainOf(&c)) {
				t.Fatalf("got %+v, %v\nwant %+v", plainOf(&again), err, plainOf(&c))
			}
		}
	})
}

// FuzzJSONString checks the handling of escapes against encoding/json.
func FuzzJSONString(f *testing.F) {
	f.Add(`a\u0001\"\ud83d\ude00\ude00\ud83d\n`)
	f.Fuzz(func(t *testing.T, inner string) {
		quoted := []byte(`"` + inner + `"`)
		var want string
		if !utf8.Valid(quoted) || json.Unmarshal(quoted, &want) != nil {
			return
		}
		s := jsonScanner{buf: quoted}
		if got := s.string(); s.failed || string(got) != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
