package dapr_test

import (
	"net"

	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/internal/door/dapr/resource"
)

// wantAllSettled stops the door, and checks that the app's group has nothing
// left in "orders".
func wantAllSettled(t *testing.T, s *sidecar) {
	t.Helper()
	s.stop()
	s.store(binder.Message{Body: []byte("last")})
	if got := receive(t, s.watch("orders", "shop")).Body; string(got) != "last" {
		t.Fatalf("not acknowledged: %s", got)
	}
}

type outcome string

const (
	acknowledged outcome = "acknowledged"
	dropped      outcome = "dropped"
	failed       outcome = "failed"
)

var answers = []struct {
	status int
	body   string
	want   outcome
}{
	{200, "", acknowledged},
	{204, "", acknowledged},
	{201, "OK", acknowledged},
	{200, `{"success":true}`, acknowledged},
	{200, `{"status":200}`, acknowledged},
	{200, `{"status":"SUCCESS"}`, acknowledged},
	{200, `{"padding":"` + strings.Repeat("x", 100_000) + `","status":"RETRY"}`, failed},
	{200, `{"Status":"RETRY"} trailing`, failed},
	{200, `{"status":"success"}`, failed},
	{200, `{"status":"DROP"}`, dropped},
	{404, `{"status":"RETRY"}`, dropped},
	{302, "", failed},
	{400, `{"status":"DROP"}`, failed},
	{500, `{"status":"SUCCESS"}`, failed},
}

// answerOnce gives message n row n of the table, and takes it if it comes again.
func answerOnce() answer {
	var seen sync.Map
	return func(w http.ResponseWriter, _ *http.Request, d delivery) {
		if _, again := seen.LoadOrStore(d.event["id"], true); !again {
			n, _ := strconv.Atoi(d.event["data"].(string))
			w.WriteHeader(answers[n].status)
			_, _ = io.WriteString(w, answers[n].body)
		}
	}
}

func TestOnlyFailuresAreRetried(t *testing.T) {
	a := startApp(t, ordersList, answerOnce())
	s := startSidecar(t, a.setup())
	for n, row := range answers {
		s.publish("orders", strconv.Itoa(n))
		wantFields(t, receive(t, a.got).event, map[string]any{"data": strconv.Itoa(n)})
		if row.want == failed {
			wantFields(t, receive(t, a.got).event, map[string]any{"data": strconv.Itoa(n)})
		}
	}
	wantAllSettled(t, s)
}

func TestDropsAndFailuresAreDeadLettered(t *testing.T) {
	a := startApp(t, deadList, answerOnce())
	s := startSidecar(t, a.setup())
	stored, dead := s.watch("orders", "test"), s.watch("dead", "test")
	for n, row := range answers {
		s.publish("orders?metadata.partitionKey=7&metadata.colour=red", strconv.Itoa(n))
		wantFields(t, receive(t, a.got).event, map[string]any{"data": strconv.Itoa(n)})
		if sent := receive(t, stored); row.want != acknowledged {
			if letter := receive(t, dead); !reflect.DeepEqual(letter, sent) {
				t.Fatalf("the dead letter of row %d is %s", n, letter.Body)
			}
		}
	}
	wantAllSettled(t, s)
}

func TestMessageStaysUntilItIsDeadLettered(t *testing.T) {
	a := startApp(t, deadList, answerWith(404))
	var refusals atomic.Int32
	opts := a.setup()
	opts.binder = &interceptor{newBinder(t), func(topic string) error {
		if topic == "dead" && refusals.Add(1) <= 2 {
			return errors.New("disk full")
		}
		return nil
	}}
	s := startSidecar(t, opts)
	s.publish("orders", "precious")
	wantFields(t, decode(t, receive(t, s.watch("dead", "test")).Body), map[string]any{"data": "precious"})
}

func TestConnectionClosedWhileIdleIsNoFailure(t *testing.T) {
	a := startApp(t, deadList, nil)
	s := startSidecar(t, a.setup())
	s.awaitMetadata("PROGRAMMATIC")
	a.CloseClientConnections()
	s.publish("orders", "hi")
	wantFields(t, receive(t, a.got).event, map[string]any{"data": "hi"})
}

func TestExpiredMessageIsDeadLetteredUnseen(t *testing.T) {
	a := startApp(t, deadList, nil)
	s := startSidecar(t, a.setup())
	dead := s.watch("dead", "test")
	for _, query := range []string{"metadata.ttl=1ns", "metadata.ttl=1ns&metadata.rawPayload=true"} {
		s.publish("orders?"+query, "stale")
		if letter := receive(t, dead); !strings.Contains(string(letter.Body), "stale") || !letter.Expires.IsZero() {
			t.Fatalf("the dead letter is %+v", letter)
		}
	}
	s.publish("orders?metadata.ttlInSeconds=3600", "fresh")
	wantFields(t, receive(t, a.got).event, map[string]any{"data": "fresh"})
}

func TestMessagesOfOtherPublishers(t *testing.T) {
	a := startApp(t, ordersList, nil)
	s := startSidecar(t, a.setup())
	const event = `{"specversion":"1.0","id":"7","source":"nats","type":"k", "data":1}`
	for _, c := range []struct {
		name    string
		message binder.Message
		body    string
		want    map[string]any // nil if the body must pass unchanged
	}{
		{name: "text", body: "42", want: map[string]any{"data": "42", "datacontenttype": "text/plain", "topic": "orders", "pubsubname": "pubsub", "specversion": "1.0"}},
		{name: "JSON", body: `{"id":"7"}`, want: map[string]any{"datacontenttype": "application/json", "source": "Dapr"}},
		{name: "bytes", body: "\xff", want: map[string]any{"data_base64": "/w==", "datacontenttype": "application/octet-stream"}},
		{name: "typed", message: binder.Message{ContentType: "application/xml"}, body: "<a/>", want: map[string]any{"data": "<a/>", "datacontenttype": "application/xml"}},
		{name: "false claim", message: binder.Message{ContentType: "application/cloudevents+json"}, body: "{oops", want: map[string]any{"data": "{oops", "datacontenttype": "text/plain"}},
		{
			name: "binary mode", body: "hi",
			message: binder.Message{Headers: []binder.Header{{Name: "ce-id", Value: "7"}, {Name: "Ce-Type", Value: "k"}, {Name: "Traceparent", Value: traceParent}}},
			want:    map[string]any{"id": "7", "type": "k", "data": "hi", "traceparent": traceParent},
		},
		{name: "CloudEvent", body: event},
		{name: "object sent raw through Dapr", message: binder.Message{Headers: []binder.Header{{Name: "rawPayload", Value: "true"}}}, body: `{"data":1}`},
	} {
		c.message.Body = []byte(c.body)
		s.store(c.message)
		t.Run(c.name, func(t *testing.T) {
			d := receive(t, a.got)
			if c.want == nil && string(d.body) != c.body {
				t.Errorf("got %s", d.body)
			}
			wantFields(t, d.event, c.want)
		})
	}
}

func TestRawSubscriptionKeepsItsIDOverRetries(t *testing.T) {
	a := startApp(t, `[{"pubsubname":"pubsub","topic":"orders","route":"/","metadata":{"rawPayload":"true"}}]`,
		answerWith(500))
	s := startSidecar(t, a.setup())
	s.publish("orders?metadata.rawPayload=true", "{}", "Content-Type", "application/json", "traceparent", traceParent)
	first, second := receive(t, a.got), receive(t, a.got)
	wantFields(t, first.event, map[string]any{
		"data_base64": "e30=", "data": nil, "datacontenttype": "application/octet-stream", "source": "Dapr", "time": nil, "traceparent": traceParent,
	})
	if first.event["id"] == "" || string(first.body) != string(second.body) {
		t.Fatalf("got %s, then %s", first.body, second.body)
	}
}

func TestDeliveryHeaders(t *testing.T) {
	a := startApp(t, ordersList, nil)
	opts := a.setup()
	opts.AppAPIToken = "real"
	s := startSidecar(t, opts)

	headers := []binder.Header{
		{Name: "colour", Value: "blå"}, {Name: "colour", Value: "red"}, {Name: "two words:", Value: "a\r\nInjected: 1\x00"},
		{Name: "latin1", Value: "bl\xe5"}, {Name: "huge", Value: strings.Repeat("x", 10_000)}, {Name: "traceparent", Value: traceParent},
	}
	for _, name := range []string{
		"Host", "content-length", "Transfer-Encoding", "Connection", "Content-Encoding", "content-type", "Expect", "Accept-Encoding",
		"Authorization", "Cookie", "X-Forwarded-For", "DAPR-API-TOKEN", "dapr_api_token", "dapr-caller-app-id", "PubsubName", "Tribus-Attempt",
	} {
		headers = append(headers, binder.Header{Name: name, Value: "1"})
	}
	s.store(binder.Message{Key: "7", ContentType: "text/plain", Headers: headers})

	d := receive(t, a.got)
	want := http.Header{
		"Content-Type": {"application/cloudevents+json"}, "Content-Length": {strconv.Itoa(len(d.body))},
		"Dapr-Api-Token": {"real"}, "Pubsubname": {"pubsub"}, "Partitionkey": {"7"}, "Traceparent": {traceParent}, "Tribus-Attempt": {"1"},
		"Colour": {"blå", "red"}, "Two%20words%3a": {"a%0D%0AInjected: 1%00"}, "Latin1": {"bl%E5"},
	}
	if !reflect.DeepEqual(d.header, want) || d.host != a.Listener.Addr().String() {
		t.Fatalf("host %s got %q", d.host, d.header)
	}
}

func TestAppMaxConcurrencySpansSubscriptions(t *testing.T) {
	const limit, messages = 2, 12
	release := make(chan struct{})
	a := startApp(t, `[{"pubsubname":"pubsub","topic":"t0","route":"/"},{"pubsubname":"pubsub","topic":"t1","route":"/"}]`, holdUntil(release))
	opts := a.setup()
	opts.AppMaxConcurrency = limit
	s := startSidecar(t, opts)
	for n := range messages {
		s.publish(fmt.Sprint("t", n%2), "")
	}
	for range limit {
		receive(t, a.got)
	}
	for range messages - limit {
		s.publish("other", "a round trip, in which one call too many could start")
		if len(a.got) > 0 {
			t.Fatalf("more than %d calls at once", limit)
		}
		select {
		case release <- struct{}{}:
		case <-time.After(patience):
			t.Fatal("no call is running")
		}
		receive(t, a.got)
	}
}

func TestFarewellOnAnIdleConnectionIsNoAnswer(t *testing.T) {
	const list = "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"
	idle := make(chan net.Conn, 1)
	a := startAppOn(t, "127.0.0.1:0", func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = conn.Write([]byte(list))
		idle <- conn
	}, nil)
	c := a.setup()
	c.subscriptions = []resource.Subscription{{PubSub: "pubsub", Topic: "orders", DeadLetterTopic: "dead", Rules: []resource.Rule{{Path: "/"}}}}
	s := startSidecar(t, c)
	conn := receive(t, idle)
	defer conn.Close()
	s.publish("orders", "first")
	// The request and the farewell cross on the way.
	_, err := conn.Read(make([]byte, 1))
	must(t, err)
	_, err = conn.Write([]byte("HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"))
	must(t, err)
	wantFields(t, receive(t, a.got).event, map[string]any{"data": "first"})
}
