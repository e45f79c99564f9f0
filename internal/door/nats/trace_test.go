package nats_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	natsgo "github.com/nats-io/nats.go"

	"example.com/tribus/internal/door/nats"
	"example.com/tribus/internal/router"
)

func hpub(subject string, lines ...string) string {
	header := "NATS/1.0\r\n" + strings.Join(lines, "\r\n") + "\r\n\r\n"
	return fmt.Sprintf("HPUB %s %d %[2]d\r\n%s\r\n", subject, len(header), header)
}

// startWithStream stands a handler in for a stream that captures "orders.>".
func startWithStream(t *testing.T) (f *fixture, storedHeaders chan string) {
	f = start(t, nats.Options{StreamFor: func(subject []byte) string {
		return map[string]string{"orders.new": "ORDERS"}[string(subject)]
	}})
	storedHeaders = make(chan string, 10)
	_, err := f.router.Handle("orders.>", func(_ *router.Publisher, m *router.Message) bool {
		storedHeaders <- string(m.Header)
		return true
	})
	check(t, err)
	return f, storedHeaders
}

// nextTrace returns a report's events, one a line.
func nextTrace(t *testing.T, reports *natsgo.Subscription) (lines []string) {
	t.Helper()
	m, err := reports.NextMsg(patience)
	check(t, err)
	var report struct {
		Events []struct{ Type, Name, Subj, Stream, Sub, Queue, Error string }
	}
	check(t, json.Unmarshal(m.Data, &report))
	for _, e := range report.Events {
		lines = append(lines, strings.Join(strings.Fields(strings.Trim(fmt.Sprint(e), "{}")), " "))
	}
	return lines
}

func TestTraceReportsThePathAndDeliversUnlessTraceOnly(t *testing.T) {
	f, stored := startWithStream(t)
	worker := f.raw()
	worker.sync(`CONNECT {"verbose":false,"name":"worker"}` + "\r\nSUB orders.* q 1\r\nSUB orders.* q 2\r\nUNSUB 2 1\r\nUNSUB 1\r\n")
	tracer := f.client(natsgo.Name("tracer"), natsgo.NoEcho())
	reports, err := tracer.SubscribeSync("reports")
	check(t, err)
	_, err = tracer.SubscribeSync("orders.new")
	check(t, err)

	want := []string{"in tracer orders.new", "js ORDERS", "eg tracer orders.new Not delivered because of no echo", "eg worker orders.* q"}
	for _, only := range []string{"true", "ON", "1", "false"} {
		header := natsgo.Header{"Nats-Trace-Dest": {"reports"}, "Nats-Trace-Only": {only}}
		check(t, tracer.PublishMsg(&natsgo.Msg{Subject: "orders.new", Header: header, Data: []byte(only)}))
		if got := nextTrace(t, reports); !slices.Equal(got, want) {
			t.Errorf("with Nats-Trace-Only %s, got %q, want %q", only, got, want)
		}
	}

	// The worker had room for one message, and no rehearsal took it.
	worker.expect("MSG orders.new 2 5\r\nfalse\r\n")
	if header := receive(t, stored); !strings.Contains(header, "Nats-Trace-Dest: trace disabled\r\n") || len(stored) > 0 {
		t.Errorf("stored %q and %d more", header, len(stored))
	}
}

func TestTraceOnlyIsNeverDeliveredWhateverItsDestination(t *testing.T) {
	f, stored := startWithStream(t)
	c := f.quiet("SUB > 1\r\n")
	c.sync(hpub("orders.new", "Nats-Trace-Only: true"))
	for _, dest := range []string{"", "trace disabled", "a.*", "a 1 0\rb", strings.Repeat("a", 5000)} {
		c.sync(hpub("orders.new", "Nats-Trace-Dest: "+dest, "Nats-Trace-Only: true"))
	}
	if len(stored) > 0 {
		t.Errorf("stored %q", <-stored)
	}
}

func TestMentionOfTracingIsAnOrdinaryMessage(t *testing.T) {
	f, stored := startWithStream(t)
	f.quiet(hpub("orders.new", "Note: Nats-Trace-Only: true"))
	receive(t, stored)
}

func TestTraceOnlyRequestThatMatchesNothingHasNoResponders(t *testing.T) {
	request := &natsgo.Msg{Subject: "a", Header: natsgo.Header{"Nats-Trace-Dest": {"b"}, "Nats-Trace-Only": {"true"}}}
	if _, err := start(t, nats.Options{}).client().RequestMsg(request, patience); !errors.Is(err, natsgo.ErrNoResponders) {
		t.Errorf("got %v", err)
	}
}
