package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/broker/brokertest"
)

type fixture struct {
	*testing.T
	ctx     context.Context
	broker  *broker.Broker
	server  *Server
	client  *Client
	address string
}

func start(t *testing.T, opts Options) *fixture {
	t.Parallel()
	if opts.Broker == nil {
		opts.Broker = brokertest.New(t)
	}
	opts.Logger = slog.New(slog.DiscardHandler)
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	f := &fixture{T: t, ctx: ctx, broker: opts.Broker, server: New(opts), address: ln.Addr().String()}
	served := make(chan error)
	go func() { served <- f.server.Serve(ln) }()
	t.Cleanup(func() {
		defer cancel()
		if err := errors.Join(f.server.Shutdown(ctx), <-served); err != nil {
			t.Error(err)
		}
	})
	if f.client, err = NewClient(f.address); err != nil {
		t.Fatal(err)
	}
	return f
}

func (f *fixture) publish(topic, body string, headers ...string) Position {
	f.Helper()
	stored, err := f.client.Publish(f.ctx, topic, headers, []byte(body))
	if err != nil {
		f.Fatal(err)
	}
	return stored
}

func (f *fixture) follow(topic string, onlyNew bool) *Feed {
	f.Helper()
	feed, err := f.client.Follow(f.ctx, topic, onlyNew)
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { feed.Close() })
	return feed
}

func (f *fixture) expect(feed *Feed, bodies ...string) (last *Message) {
	f.Helper()
	for _, want := range bodies {
		var err error
		if last, err = feed.Next(); err != nil {
			f.Fatal(err)
		} else if last.Body() != want {
			f.Fatalf("got body %.40q, want %.40q", last.Body(), want)
		}
	}
	return last
}

func (f *fixture) createStream(config broker.TopicConfig) *broker.Topic {
	f.Helper()
	config.Queues = 1
	topic, err := f.broker.CreateTopic(config)
	if err != nil {
		f.Fatal(err)
	}
	return topic
}

// request takes headers as names and values in turn.
func (f *fixture) request(method, path, body string, headers ...string) (int, string) {
	f.Helper()
	request, err := http.NewRequestWithContext(f.ctx, method, "http://"+f.address+path, strings.NewReader(body))
	if err != nil {
		f.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	answer, err := f.client.http.Do(request)
	if err != nil {
		f.Fatal(err)
	}
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	if err != nil {
		f.Fatal(err)
	}
	return answer.StatusCode, string(text)
}

func TestMessagesComeBackExactly(t *testing.T) {
	f := start(t, Options{})
	const topic = "../a b&c=订单?"
	bodies := []string{"", "\xff\x00binary", strings.Repeat("x", MaxBodyBytes), "line\r\n"}
	var stored Position
	for _, body := range bodies {
		stored = f.publish(topic, body, "Trace: a:b", "Trace:  c ", "Empty:")
	}
	last := f.expect(f.follow(topic, false), bodies...)
	if stored.Sequence != 4 || last.Position != stored || last.Subject != topic {
		t.Errorf("stored at %+v, read %+v", stored, last)
	}
	if want := map[string][]string{"Trace": {"a:b", "c"}, "Empty": {""}}; !reflect.DeepEqual(last.Headers, want) {
		t.Errorf("headers = %v, want %v", last.Headers, want)
	}
}

func TestNewSkipsOnlyWhatWasStored(t *testing.T) {
	f := start(t, Options{})
	early := f.follow("orders", true)
	f.publish("orders", "first")
	late := f.follow("orders", true)
	f.publish("orders", "second")

	if early.TopicExists || !late.TopicExists {
		t.Errorf("TopicExists = %v, then %v", early.TopicExists, late.TopicExists)
	}
	f.expect(early, "first", "second")
	f.expect(late, "second")
}

func TestNameOfACapturedSubjectMeansThatPartOfTheStream(t *testing.T) {
	f := start(t, Options{})
	f.createStream(broker.TopicConfig{Name: "ORDERS", Subjects: []string{"orders.>"}})
	f.publish("orders.us", "west")
	if stored := f.publish("orders.eu", "east"); stored.Topic != "ORDERS" || stored.Sequence != 2 {
		t.Errorf("stored at %+v", stored)
	}
	f.expect(f.follow("orders.eu", false), "east")
	f.expect(f.follow("ORDERS", false), "west", "east")
}

func TestFeedFollowsItsNameFromTopicToTopic(t *testing.T) {
	f := start(t, Options{})
	feed := f.follow("orders", false)
	f.publish("orders", "in the topic")
	f.expect(feed, "in the topic")

	stream := f.createStream(broker.TopicConfig{Name: "ORDERS", Subjects: []string{"orders"}})
	f.publish("orders", "in the stream")
	f.expect(feed, "in the stream")

	if err := f.broker.DeleteTopic(stream); err != nil {
		t.Fatal(err)
	}
	f.publish("orders", "in the topic again")
	f.expect(feed, "in the topic again")
}

func TestShutdownEndsFeedsWhetherOrNotTheyRead(t *testing.T) {
	f := start(t, Options{})
	f.follow("orders", false) // never read
	reading := f.follow("orders", false)
	for body := range 12 {
		text := fmt.Sprint(body, strings.Repeat("x", MaxBodyBytes-2))
		f.publish("orders", text)
		f.expect(reading, text)
	}
	if err := f.server.Shutdown(f.ctx); err != nil {
		t.Fatal(err)
	}
	if _, err := reading.Next(); err == nil || err.Error() != errShutdown.Error() {
		t.Errorf("the feed ended with %v", err)
	}
}

func TestRefusals(t *testing.T) {
	f := start(t, Options{Health: func() error { return errors.New("on fire") }})
	f.createStream(broker.TopicConfig{Name: "small", MaxMessageBytes: 1})
	f.createStream(broker.TopicConfig{Name: "sealed", Sealed: true})
	tests := []struct {
		request, body string
		headers       []string
		status        int
		text          string
	}{
		{"POST /api/messages", "", nil, 400, "name one topic"},
		{"POST /api/messages?topic=", "", nil, 400, "1 to 1024 bytes"},
		{"POST /api/messages?topic=%zz", "", nil, 400, "invalid URL escape"},
		{"POST /api/messages?topic=a&delay=1s", "", nil, 400, "unknown parameter"},
		{"POST /api/messages?topic=a&header=plain", "", nil, 400, "Name: value"},
		{"POST /api/messages?topic=a&header=Nats-Msg-Id:1", "", nil, 400, "only a NATS client"},
		{"POST /api/messages?topic=a&header=Tribus-Delay:1h", "", nil, 400, "only a NATS client"},
		{"POST /api/messages?topic=a&header=Tribus-Deliver-At:2099-01-01T00:00:00Z", "", nil, 400, "only a NATS client"},
		{"POST /api/messages?topic=a", strings.Repeat("x", MaxBodyBytes+1), nil, 413, "at most 1048576 bytes"},
		{"POST /api/messages?topic=small", "xx", nil, 413, "too large"},
		{"POST /api/messages?topic=sealed", "", nil, 409, "sealed"},
		{"GET /api/messages?topic=a.*", "", nil, 400, "wildcard"},
		{"GET /api/messages?topic=a&new=perhaps", "", nil, 400, "true or false"},
		{"POST /api/messages?topic=a", "", []string{"Origin", "https://evil.example"}, 403, "another origin"},
		{"GET /api/messages?topic=a", "", []string{"Host", "evil.example"}, 403, "Host header"},
		{"GET /debug/pprof/", "", nil, 404, ""},
		{"GET /healthz", "", nil, 503, "on fire"},
	}
	for _, tt := range tests {
		method, path, _ := strings.Cut(tt.request, " ")
		if status, text := f.request(method, path, tt.body, tt.headers...); status != tt.status || !strings.Contains(text, tt.text) {
			t.Errorf("%s: got %d %s, want %d with %q", tt.request, status, text, tt.status, tt.text)
		}
	}
	if f.broker.Topic("a") != nil {
		t.Error("a refused request made a topic")
	}
}

func TestStatusAndProfiles(t *testing.T) {
	f := start(t, Options{Version: "v1.2.3", Profiling: true})
	f.publish("orders", "one")

	_, text := f.request("GET", "/api/status", "")
	var status map[string]any
	if err := json.Unmarshal([]byte(text), &status); err != nil {
		t.Fatal(err)
	}
	if status["version"] != "v1.2.3" || status["topics"] != 1.0 || status["checkpoints"] == nil || status["syncs"] == 0.0 {
		t.Errorf("status = %s", text)
	}
	if heap, _ := status["heap_bytes"].(float64); heap <= 0 {
		t.Errorf("status has no size of the heap: %s", text)
	}
	if code, _ := f.request("GET", "/debug/pprof/heap", ""); code != http.StatusOK {
		t.Errorf("heap profile: status %d", code)
	}
}

func TestClientIsNotFooledByAnotherServer(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") }))
	defer other.Close()
	client, err := NewClient(other.URL)
	if err != nil {
		t.Fatal(err)
	}
	_, publishErr := client.Publish(t.Context(), "orders", nil, nil)
	_, followErr := client.Follow(t.Context(), "orders", false)
	for _, err := range []error{publishErr, followErr} {
		if err == nil || !strings.Contains(err.Error(), "not what Tribus's admin port would say") {
			t.Errorf("got %v", err)
		}
	}
}
