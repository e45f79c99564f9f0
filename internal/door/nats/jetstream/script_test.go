package jetstream_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	natsgo "github.com/nats-io/nats.go"
)

var reference = flag.String("reference", "", "run the scripts against the empty nats-server at this `address`, and delete its streams")

// TestScripts compares answers with nats-server's, which -reference with -rewrite has recorded.
//
// Each line of "ask" is a request: a subject, any headers and a body, with " | " between them. "@"
// stands for "$JS.API.". "ask batch" reads answers up to a status, and "ask quietly" shows none.
// "await" takes a stream and a sequence. "fast" takes a subject, and has the end of a reply subject
// in place of a subject on each line. It sends all its lines at once, and shows every answer.
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		f := startScript(t)
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			if d.Cmd == "await" {
				f.awaitSeq(d.CmdArgs[0].Key, must(strconv.ParseUint(d.CmdArgs[1].Key, 10, 64)))
				return ""
			}
			if d.Cmd == "fast" {
				return f.sendFast(d.CmdArgs[0].Key, d.Input)
			}
			var answers strings.Builder
			for line := range strings.Lines(d.Input) {
				f.ask(&answers, strings.TrimSpace(line), d.HasArg("batch"))
			}
			if d.HasArg("quietly") {
				return ""
			}
			return answers.String()
		})
	})
}

func startScript(t *testing.T) *fixture {
	if *reference == "" {
		return start(t)
	}
	f := connect(t, *reference)
	t.Cleanup(func() {
		for name := range f.StreamNames(context.Background()).Name() {
			check(t, f.DeleteStream(context.Background(), name))
		}
	})
	return f
}

func parseRequest(line string) *natsgo.Msg {
	parts := strings.Split(line, " | ")
	request := natsgo.NewMsg(strings.Replace(parts[0], "@", "$JS.API.", 1))
	for _, part := range parts[1:] {
		if name, value, _ := strings.Cut(part, ": "); strings.HasPrefix(name, "Nats-") || strings.HasPrefix(name, "Tribus-") {
			request.Header.Add(name, value)
		} else {
			request.Data = []byte(part)
		}
	}
	return request
}

func (f *fixture) ask(answers *strings.Builder, line string, batch bool) {
	request := parseRequest(line)
	request.Reply = f.nc.NewInbox()
	sub := must(f.nc.SubscribeSync(request.Reply))
	check(f.t, f.nc.PublishMsg(request))
	for {
		m, err := sub.NextMsgWithContext(f.ctx)
		if errors.Is(err, natsgo.ErrNoResponders) {
			fmt.Fprintln(answers, "no responders")
			return
		}
		check(f.t, err)
		fmt.Fprintln(answers, summarize(m))
		if !batch || m.Header.Get("Status") != "" {
			return
		}
	}
}

var (
	timestamp = regexp.MustCompile(`2\d{3}-\d\d-\d\dT[\d:.]+Z`)
	// usual is what is left out of an answer, unless it differs.
	usual = map[string]string{
		"retention": "limits", "discard": "old", "storage": "file", "compression": "none", "num_replicas": "1",
		"max_consumers": "-1", "max_msgs": "-1", "max_bytes": "-1", "max_age": "0", "max_msgs_per_subject": "-1", "max_msg_size": "-1",
		"duplicate_window": "120000000000", "allow_direct": "false", "mirror_direct": "false", "sealed": "false", "deny_delete": "false",
		"deny_purge": "false", "allow_rollup_hdrs": "false", "allow_msg_ttl": "false", "consumer_limits": "map[]", "consumer_count": "0",
		"metadata": "map[_nats.req.level:0]", "first_ts": "0001-01-01T00:00:00Z", "last_ts": "0001-01-01T00:00:00Z",
	}
	particular = []string{"_nats.ver", "_nats.level", "cluster", "created", "ts", "active", "lag"}
)

func summarize(m *natsgo.Msg) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(m.Header)) {
		parts = append(parts, name+": "+strings.Join(m.Header[name], ","))
	}
	var object map[string]any
	decoder := json.NewDecoder(strings.NewReader(string(m.Data)))
	if decoder.UseNumber(); decoder.Decode(&object) == nil {
		trim(object)
		parts = append(parts, strings.NewReplacer("map[", "{", "]", "}", "[", "{", "io.nats.jetstream.api.v1.", "").Replace(fmt.Sprint(object)))
	} else if len(m.Data) > 0 {
		parts = append(parts, string(m.Data))
	}
	return cmp.Or(timestamp.ReplaceAllString(strings.Join(parts, " | "), "TIME"), "empty")
}

func trim(value any) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			trim(item)
		}
	case map[string]any:
		for key, item := range v {
			if trim(item); slices.Contains(particular, key) || usual[key] == fmt.Sprint(item) {
				delete(v, key)
			}
		}
	}
}
