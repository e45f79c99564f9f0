package main

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"example.com/tribus/internal/binarytest"
)

func TestMain(m *testing.M) { binarytest.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestSnippetsBecomeSettings(t *testing.T) {
	got := must(translate(map[string]string{
		"top":       "max_connections = 2 # two\nmax_payload 1KB",
		"jetstream": `domain: "a-b", limits { max_ack_pending: 3 }`,
		"websocket": "websocket {\n port: {{ .Ports.websocket }}\n no_tls: true\n}",
		"accounts":  "accounts: {}",
	}))
	want := map[string]string{
		"nats-max-connections": "2", "nats-max-payload": "1KB", "nats-websocket-port": "0",
		"jetstream-domain": "a-b", "jetstream-max-ack-pending": "3",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestSnippetsWithoutCounterpartAreRefused(t *testing.T) {
	for snippet, reason := range map[string]string{
		`accounts { A { users: [{user: a}] } }`:     "needs accounts",
		`authorization { token: t }`:                "needs credentials",
		`leafnodes { port: {{ .Ports.leafnode }} }`: "needs leaf nodes",
		`websocket { tls { cert_file: "c" } }`:      "needs TLS",
		`mappings { a: b }`:                         `"mappings.a"`,
		`}`:                                         "stray",
		`max_payload`:                               "ends inside",
	} {
		if _, err := translate(map[string]string{"top": snippet}); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s got %v", snippet, err)
		}
	}
}

func TestServerKeepsItsPortAndDataUntilTheTesterCloses(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("stopping a server takes SIGTERM")
	}
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	s := must(startService(binarytest.Command(t).Path, slog.New(slog.DiscardHandler)))
	t.Cleanup(func() {
		if err := s.close(); err != nil || len(must(os.ReadDir(temp))) > 0 {
			t.Errorf("closing left something behind (%v)", err)
		}
	})
	ask := func(url, subject, body string) *nats.Msg {
		nc := must(nats.Connect(url, nats.Timeout(binarytest.Patience)))
		defer nc.Close()
		return must(nc.Request(subject, []byte(body), binarytest.Patience))
	}

	var created struct {
		ID      string
		Servers []struct {
			Name string
			Port int
		}
	}
	if err := json.Unmarshal(ask(s.url, "tester.create.server", `{"jetstream":true}`).Data, &created); err != nil {
		t.Fatal(err)
	}
	url, instance := fmt.Sprint("127.0.0.1:", created.Servers[0].Port), fmt.Sprintf(`{"instance_id":%q,"name":%q}`, created.ID, created.Servers[0].Name)
	ask(url, "$JS.API.STREAM.CREATE.s", `{"name":"s"}`)
	ask(url, "s", "first")
	ask(s.url, "tester.stop.server", instance)
	ask(s.url, "tester.start.server", instance)
	if ack := string(ask(url, "s", "second").Data); ack != `{"stream":"s","seq":2}` {
		t.Errorf("after a restart, the ack is %s", ack)
	}
	reload := func(snippet string) string {
		ask(s.url, "tester.update.server", fmt.Sprintf(`{"instance_id":%q,"name":%q,"snippets":{"top":%q}}`, created.ID, created.Servers[0].Name, snippet))
		return ask(s.url, "tester.reload.server", instance).Header.Get(micro.ErrorHeader)
	}
	for snippet, reason := range map[string]string{"max_payload: 1KB": "setting=nats-max-payload", "ping_max: many": "could not reload"} {
		if refusal := reload(snippet); !strings.Contains(refusal, reason) {
			t.Errorf("reloading %s got %q", snippet, refusal)
		}
	}
	if refusal := reload("max_connections: 9"); refusal != "" {
		t.Errorf("reloading the connection limit got %q", refusal)
	}
	if err := json.Unmarshal(ask(s.url, "tester.create.cluster", `{"servers":3,"jetstream":true}`).Data, &created); err != nil {
		t.Fatal(err)
	}
	ask(s.url, "tester.stop.server", fmt.Sprintf(`{"name":%q}`, created.Servers[0].Name))
	binarytest.Eventually(t, "the two other nodes make a stream", func() bool {
		answer := ask(fmt.Sprint("127.0.0.1:", created.Servers[1].Port), "$JS.API.STREAM.CREATE.r", `{"name":"r","num_replicas":3}`)
		return strings.Contains(string(answer.Data), `"did_create":true`)
	})
	if refusal := ask(s.url, "tester.create.super-cluster", "{}").Header.Get(micro.ErrorHeader); !strings.Contains(refusal, "needs gateways") {
		t.Errorf("a super-cluster got %q", refusal)
	}
}
