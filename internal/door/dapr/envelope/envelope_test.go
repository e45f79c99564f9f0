package envelope

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/cockroachdb/datadriven"
)

var noon = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)

// TestGolden runs testdata/*.txt, and -rewrite regenerates the results. Input in
// backquotes is a Go string, for bytes that a text file cannot hold.
func TestGolden(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, runCommand)
	})
}

func runCommand(t *testing.T, d *datadriven.TestData) string {
	input := []byte(d.Input)
	if text, ok := strings.CutPrefix(d.Input, "`"); ok {
		text, err := strconv.Unquote(`"` + strings.ReplaceAll(strings.TrimSuffix(text, "`"), `"`, `\"`) + `"`)
		if err != nil {
			t.Fatal(err)
		}
		input = []byte(text)
	}
	a := Attributes{ID: "1", Topic: "t", Pubsub: "p", Time: noon}
	for key, field := range map[string]*string{
		"content-type": &a.ContentType, "source": &a.Source, "type": &a.Type, "subject": &a.Subject,
		"parent": &a.Parent, "state": &a.State, "baggage": &a.Baggage,
	} {
		d.MaybeScanArgs(t, key, field)
	}
	var ttl time.Duration
	if d.MaybeScanArgs(t, "ttl", &ttl) {
		a.Expiration = noon.Add(ttl)
	}

	switch d.Cmd {
	case "wrap":
		return string(Wrap(nil, &a, input))
	case "data":
		_, tail, _ := strings.Cut(string(Wrap(nil, &a, input)), `"tracestate":"",`)
		return strings.TrimSuffix(tail, "}")
	case "complete":
		event, err := Complete(nil, &a, input)
		if err != nil {
			return "error: " + err.Error()
		}
		return string(event)
	case "inspect":
		s, ok := Inspect(input)
		if !ok {
			return "not an object"
		}
		return fmt.Sprintf("conforms=%v trace=%q expiration=%s", s.Conforms, s.Trace, s.Expiration.UTC().Format(time.RFC3339Nano))
	case "sniff":
		return Sniff(input)
	}
	t.Fatalf("unknown command %s", d.Cmd)
	return ""
}

// FuzzEnvelope holds the package's invariants against encoding/json.
func FuzzEnvelope(f *testing.F) {
	f.Add(JSON, "id", []byte(` {"n": 12345678901234567890, "s": "\"}"} `))
	f.Add(Text, "a\"\xff\n", []byte("line\r\n\x00\\"))
	f.Add("image/png", "", []byte("\x89PNG"))
	f.Add(CloudEvent, "t", []byte(`{"\u0074opic":1,"source":null,"data":[{"a":"]"}],"traceparent":"p\/","id":"1"}`))
	f.Fuzz(func(t *testing.T, contentType, text string, data []byte) {
		a := Attributes{ID: text, Topic: text, ContentType: contentType, Trace: Trace{State: text}, Time: noon}
		checkWrap(t, &a, data)
		checkComplete(t, &a, data)
		checkUnpack(t, &a, data)
	})
}

func checkWrap(t *testing.T, a *Attributes, data []byte) {
	event := decodeObject(t, Wrap(nil, a, data))
	if got, want := decode[string](t, event["id"]), strings.ToValidUTF8(a.ID, "\uFFFD"); got != want {
		t.Fatalf("id is %q, want %q", got, want)
	}
	var got []byte
	switch {
	case (event["data"] == nil) == (event["data_base64"] == nil):
		t.Fatalf("want exactly one data field: %s", event)
	case event["data"] == nil:
		got = decode[[]byte](t, event["data_base64"])
	case Is(a.ContentType, JSON) && json.Valid(data):
		got, data = event["data"], bytes.TrimSpace(data)
	default:
		got = []byte(decode[string](t, event["data"]))
	}
	if !bytes.Equal(got, data) {
		t.Fatalf("data %q came back as %q", data, got)
	}
}

func checkComplete(t *testing.T, a *Attributes, data []byte) {
	var before map[string]json.RawMessage
	valid := utf8.Valid(data) && json.Unmarshal(data, &before) == nil && before != nil
	event, err := Complete(nil, a, data)
	if _, ok := Inspect(data); ok != valid || (err == nil) != valid {
		t.Fatalf("an object: %v, but Inspect says %v and Complete %v", valid, ok, err)
	}
	if !valid {
		return
	}
	after := decodeObject(t, event)
	if got, want := decode[string](t, after["topic"]), strings.ToValidUTF8(a.Topic, "\uFFFD"); got != want {
		t.Fatalf("topic is %q, want %q", got, want)
	}
	for name, value := range before {
		switch name {
		case "topic", "pubsubname", "traceparent":
			continue
		case "specversion", "source", "type":
			if string(value) == "null" {
				continue
			}
		}
		if !reflect.DeepEqual(after[name], value) {
			t.Fatalf("%q was %s and is %s", name, value, after[name])
		}
	}
}

// checkUnpack checks that data survives an envelope and a bulk envelope.
func checkUnpack(t *testing.T, a *Attributes, data []byte) {
	event := Wrap(nil, a, data)
	var extension []byte
	parts, err := Unpack(event, func(name, value []byte) {
		if string(name) == "data" {
			extension = Unquote(value)
		}
	})
	got := append(extension, parts.Data...)
	if holdsJSON(a.ContentType) && utf8.Valid(data) {
		data = decodeObject(t, event)["data"]
	}
	if err != nil || !bytes.Equal(got, data) {
		t.Fatalf("data %q was unpacked as %q, %v", data, got, err)
	}

	bulk := OpenBulk(nil, a.ID, a.Pubsub, a.Topic)
	metadata := maps.All(map[string]string{`"`: "\n"})
	bulk.Add(a.ID, event, false, metadata)
	bulk.Add(a.ID, data, true, metadata)
	entries := decode[struct {
		Entries []struct{ Event json.RawMessage }
	}](t, bulk.Close()).Entries
	if raw, err := EntryData(entries[1].Event, Binary); err != nil || !bytes.Equal(raw, data) || !bytes.Equal(entries[0].Event, event) {
		t.Fatalf("the entries are %s, %v", entries, err)
	}
}

func FuzzIsJSON(f *testing.F) {
	f.Add([]byte(` {"a":[-0.5e+7,true,false,null,{}],"\u00e9\n":[]} `))
	f.Add([]byte(`[",", [1,2]]`))
	f.Add([]byte(` [ {} , 1 , "" ]`))
	for _, depth := range []int{maxDepth, maxDepth + 1} {
		f.Add([]byte(strings.Repeat("[", depth) + strings.Repeat("]", depth)))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if got := isJSON(text); got != json.Valid(text) {
			t.Fatalf("%.100q: %v", text, got)
		}
		var values []json.RawMessage
		if got := IsLongerArray(text, 2); json.Unmarshal(text, &values) == nil && got != (len(values) > 2) {
			t.Fatalf("%.100q is longer than 2: %v", text, got)
		}
	})
}

func TestIsJSONAgreesWithTheLibrary(t *testing.T) {
	tokens := []string{"{", "}", "[", "]", ",", ":", " ", `"`, `"a"`, `"a":`, `\`, `\n`, `\u`, "00aF", "\t", "-", "0", "12", ".", "e", "+", "true", "nul", "null"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 500_000 {
		var text []byte
		for range random.IntN(8) {
			text = append(text, tokens[random.IntN(len(tokens))]...)
		}
		if got := isJSON(text); got != json.Valid(text) {
			t.Fatalf("%q: %v", text, got)
		}
	}
}

func decodeObject(t *testing.T, event []byte) map[string]json.RawMessage {
	if !utf8.Valid(event) {
		t.Fatalf("not UTF-8: %q", event)
	}
	return decode[map[string]json.RawMessage](t, event)
}

func decode[T any](t *testing.T, text []byte) (value T) {
	if err := json.Unmarshal(text, &value); err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return value
}

func TestWrapDoesNotAllocate(t *testing.T) {
	a := Attributes{ID: "1", ContentType: Text, Time: noon}
	buf, data := make([]byte, 0, 1024), []byte("two\nlines")
	if n := testing.AllocsPerRun(100, func() { Wrap(buf, &a, data) }); n != 0 {
		t.Fatalf("%v allocations", n)
	}
}
