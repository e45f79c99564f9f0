package e2e

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestPubAndSub(t *testing.T) {
	t.Parallel()
	s := serve(t)
	early := spawn(t, "sub", "orders", "--count", "2", "--server", "http://"+s.addresses["admin"])
	early.Await(&early.Stderr, "does not exist yet")

	s.cli("", "pub", "orders", "hello", "-H", "Trace: a, b").ExpectOutput(t, "Stored in orders as sequence 1\n")
	s.cli("from\n\x1b[2Jstdin", "pub", "orders").ExpectOutput(t, "Stored in orders as sequence 2\n")
	const both = "#1 orders hello\n   Trace: a, b\n#2 orders from\\n\\x1b[2Jstdin\n"
	early.Wait().ExpectOutput(t, both)
	s.cli("", "sub", "orders", "-n", "2").ExpectOutput(t, both)

	late := spawn(t, "sub", "orders", "--new", "--count", "1", "--json", "--server", s.addresses["admin"])
	late.Await(&late.Stderr, "Following orders")
	published := s.cli("\xff\x00", "pub", "orders", "--json")
	var stored, read struct {
		Sequence int
		Body     []byte `json:"body_base64"`
	}
	must(t, json.Unmarshal([]byte(published.Stdout), &stored))
	must(t, json.Unmarshal([]byte(late.Wait().Stdout), &read))
	if stored.Sequence != 3 || read.Sequence != 3 || string(read.Body) != "\xff\x00" {
		t.Errorf("stored %+v, read %+v", stored, read)
	}
}

func TestClientErrorsSayWhatToDo(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.cli("", "pub").ExpectFailure(t, 2, "tribus pub TOPIC [BODY]")
	s.cli("", "pub", "orders", "two", "words").ExpectFailure(t, 2, `unexpected argument "words"`)
	s.cli("", "sub", "orders", "--follow").ExpectFailure(t, 2, "tribus sub --help")
	s.cli("", "pub", "orders", "x", "-H", "Trace").ExpectFailure(t, 1, `"Name: value"`)
	s.cli("", "sub", "orders.>").ExpectFailure(t, 1, "wildcard")
	s.cli(strings.Repeat("x", 1<<20+1), "pub", "orders").ExpectFailure(t, 1, "the limit for a body")
	run(t, "", "publish").ExpectFailure(t, 2, `unknown command "publish"`)
	run(t, "", "sub", "orders", "--server", "nats://"+s.addresses["nats"]).ExpectFailure(t, 1, "write HOST:PORT")
	for _, wrong := range []string{"nats", "nameserver", "dapr-http"} {
		run(t, "", "pub", "orders", "x", "--server", s.addresses[wrong]).ExpectFailure(t, 1, "admin port")
	}
	// Nothing can listen on port 0.
	run(t, "", "pub", "orders", "x", "--server", "127.0.0.1:0").ExpectFailure(t, 1, `start one with "tribus serve"`)

	follower := spawn(t, "sub", "orders", "--server", s.addresses["admin"])
	follower.Await(&follower.Stderr, "Waiting")
	s.kill()
	follower.Wait().ExpectFailure(t, 1, "lost the connection")
}

func TestVersion(t *testing.T) {
	t.Parallel()
	got := run(t, "", "version")
	if got.Status != 0 || !strings.HasPrefix(got.Stdout, "tribus ") {
		t.Errorf("got %+v", got)
	}
	run(t, "", "--version").ExpectOutput(t, got.Stdout)
}
