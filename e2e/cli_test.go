package e2e

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestPubAndSub(t *testing.T) {
	t.Parallel()
	s := serve(t)
	early := spawn(t, command(t, "sub", "orders", "--count", "2", "--server", "http://"+s.addresses["admin"]))
	early.await(&early.stderr, "does not exist yet")

	s.cli("", "pub", "orders", "hello", "-H", "Trace: a, b").expectOutput(t, "Stored in orders as sequence 1\n")
	s.cli("from\n\x1b[2Jstdin", "pub", "orders").expectOutput(t, "Stored in orders as sequence 2\n")
	const both = "#1 orders hello\n   Trace: a, b\n#2 orders from\\n\\x1b[2Jstdin\n"
	early.wait().expectOutput(t, both)
	s.cli("", "sub", "orders", "-n", "2").expectOutput(t, both)

	late := spawn(t, command(t, "sub", "orders", "--new", "--count", "1", "--json", "--server", s.addresses["admin"]))
	late.await(&late.stderr, "Following orders")
	published := s.cli("\xff\x00", "pub", "orders", "--json")
	var stored, read struct {
		Sequence int
		Body     []byte `json:"body_base64"`
	}
	must(t, json.Unmarshal([]byte(published.stdout), &stored))
	must(t, json.Unmarshal([]byte(late.wait().stdout), &read))
	if stored.Sequence != 3 || read.Sequence != 3 || string(read.Body) != "\xff\x00" {
		t.Errorf("stored %+v, read %+v", stored, read)
	}
}

func TestClientErrorsSayWhatToDo(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.cli("", "pub").expectFailure(t, 2, "tribus pub TOPIC [BODY]")
	s.cli("", "pub", "orders", "two", "words").expectFailure(t, 2, `unexpected argument "words"`)
	s.cli("", "sub", "orders", "--follow").expectFailure(t, 2, "tribus sub --help")
	s.cli("", "pub", "orders", "x", "-H", "Trace").expectFailure(t, 1, `"Name: value"`)
	s.cli("", "sub", "orders.>").expectFailure(t, 1, "wildcard")
	s.cli(strings.Repeat("x", 1<<20+1), "pub", "orders").expectFailure(t, 1, "the limit for a body")
	run(t, "", "publish").expectFailure(t, 2, `unknown command "publish"`)
	run(t, "", "sub", "orders", "--server", "nats://"+s.addresses["nats"]).expectFailure(t, 1, "write HOST:PORT")
	for _, wrong := range []string{"nats", "nameserver", "dapr-http"} {
		run(t, "", "pub", "orders", "x", "--server", s.addresses[wrong]).expectFailure(t, 1, "admin port")
	}
	// Nothing can listen on port 0.
	run(t, "", "pub", "orders", "x", "--server", "127.0.0.1:0").expectFailure(t, 1, `start one with "tribus serve"`)

	follower := spawn(t, command(t, "sub", "orders", "--server", s.addresses["admin"]))
	follower.await(&follower.stderr, "Waiting")
	s.kill()
	follower.wait().expectFailure(t, 1, "lost the connection")
}

func TestVersion(t *testing.T) {
	t.Parallel()
	got := run(t, "", "version")
	if got.status != 0 || !strings.HasPrefix(got.stdout, "tribus ") {
		t.Errorf("got %+v", got)
	}
	run(t, "", "--version").expectOutput(t, got.stdout)
}
