package dapr_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"example.com/tribus/binder"
)

func TestPublishStoresACloudEvent(t *testing.T) {
	s := startSidecar(t, noApp())
	stored := s.watch("orders", "test")
	s.publish("orders?metadata.partitionKey=7&metadata.colour=red&metadata.colour=blue&other=x", `{"z":12345678901234567890,"a":1}`,
		"Content-Type", "application/json", "traceparent", traceParent, "tracestate", "a=1", "tracestate", "b=2", "baggage", "user=ann")

	m := receive(t, stored)
	if m.Key != "7" || m.ContentType != "application/cloudevents+json" || !reflect.DeepEqual(m.Headers, []binder.Header{{Name: "colour", Value: "red"}}) {
		t.Errorf("stored %+v", m)
	}
	wantText(t, string(m.Body), `"data":{"z":12345678901234567890,"a":1}`)
	event := decode(t, m.Body)
	wantFields(t, event, map[string]any{
		"specversion": "1.0", "source": "shop", "type": "com.dapr.event.sent", "topic": "orders", "pubsubname": "pubsub",
		"datacontenttype": "application/json", "traceid": traceParent, "traceparent": traceParent, "tracestate": "a=1,b=2",
		"baggage": "user=ann", "expiration": nil, "subject": nil,
	})
	must(t, uuid.Validate(event["id"].(string)))
}

func TestPublishVariants(t *testing.T) {
	s := startSidecar(t, setup{})
	stored := s.watch("orders", "test")
	for _, c := range []struct {
		name, query, body string
		headers           []string
		want              map[string]any
	}{
		{name: "no app id and no content type", body: "hi", want: map[string]any{"source": "Dapr", "datacontenttype": "text/plain", "data": "hi"}},
		{name: "no body", want: map[string]any{"data": ""}},
		{name: "form", body: "--b--", headers: []string{"Content-Type", "multipart/form-data; boundary=b"}, want: map[string]any{"data": "--b--"}},
		{name: "expect", body: "hi", headers: []string{"Expect", "100-continue"}, want: map[string]any{"data": "hi"}},
		{name: "malformed trace", headers: []string{"traceparent", "junk", "tracestate", "a=1"}, want: map[string]any{"traceparent": "", "tracestate": ""}},
		{name: "junk time to live", query: "metadata.ttlInSeconds=-5", want: map[string]any{"expiration": nil}},
		{name: "not raw", query: "metadata.rawPayload=0", body: "hi", want: map[string]any{"data": "hi"}},
		{
			name:  "overrides",
			query: "metadata.cloudevent.id=9&metadata.CloudEvent.Source=s&metadata.cloudevent.type=k&metadata.cloudevent.subject=a%22b&metadata.cloudevent.traceid=old&metadata.cloudevent.traceparent=new&metadata.cloudevent.topic=x",
			want:  map[string]any{"id": "9", "source": "s", "type": "k", "subject": `a"b`, "traceid": "new", "traceparent": "new", "topic": "orders"},
		},
		{
			name: "own event", query: "metadata.cloudevent.id=9", body: `{"id":"mine","topic":"x","extra":true}`,
			headers: []string{"Content-Type", "application/cloudevents+json; charset=utf-8"},
			want:    map[string]any{"id": "mine", "topic": "orders", "extra": true, "source": "Dapr"},
		},
	} {
		s.publish("orders?"+c.query, c.body, c.headers...)
		t.Run(c.name, func(t *testing.T) { wantFields(t, decode(t, receive(t, stored).Body), c.want) })
	}
}

func TestTimeToLive(t *testing.T) {
	s := startSidecar(t, setup{})
	stored := s.watch("orders", "test")
	for query, ttl := range map[string]time.Duration{
		"ttlInSeconds=3600":                time.Hour,
		"ttl=90m":                          90 * time.Minute,
		"ttlinseconds=9223372036854775807": 9223372036 * time.Second,
	} {
		earliest := time.Now().Add(ttl).Truncate(time.Millisecond)
		s.publish("orders?metadata."+query, "")
		got, err := time.Parse(time.RFC3339, decode(t, receive(t, stored).Body)["expiration"].(string))
		if err != nil || got.Before(earliest) || got.After(time.Now().Add(ttl)) {
			t.Errorf("%s expires at %v (%v), want about %v", query, got, err, earliest)
		}
	}
}

func TestRawPayloadIsStoredAsSent(t *testing.T) {
	s := startSidecar(t, setup{})
	s.publish("orders?metadata.rawPayload=true", "\x89PNG", "Content-Type", "image/png", "traceparent", traceParent)
	want := binder.Message{
		ContentType: "image/png",
		Headers:     []binder.Header{{Name: "rawPayload", Value: "true"}, {Name: "traceparent", Value: traceParent}},
		Body:        []byte("\x89PNG"),
	}
	if got := receive(t, s.watch("orders", "test")); !reflect.DeepEqual(got, want) {
		t.Fatalf("stored %+v", got)
	}
}

func TestTopicIsTheRestOfThePath(t *testing.T) {
	s := startSidecar(t, setup{})
	for target, topic := range map[string]string{"a/b": "a/b", "c%2Fd": "c/d", "e//f/": "e/f", "caf%C3%A9": "café"} {
		s.publish(target, "")
		wantFields(t, decode(t, receive(t, s.watch(topic, "test")).Body), map[string]any{"topic": topic})
	}
}

func TestRefusals(t *testing.T) {
	s := startSidecar(t, noApp())
	const orders = "POST /v1.0/publish/pubsub/orders"
	for _, c := range []struct {
		request string
		headers []string
		status  int
		want    []string
	}{
		{"POST /v1.0/publish/other/orders", nil, 404, []string{`{"errorCode":"ERR_PUBSUB_NOT_FOUND","message":"pubsub other is not found","details":[{"@type":"type.googleapis.com/google.rpc.ErrorInfo","domain":"dapr.io","metadata":{},"reason":"DAPR_PUBSUB_NOT_FOUND"`}},
		{"POST /v1.0/publish/", nil, 404, []string{"ERR_PUBSUB_EMPTY", "DAPR_PUBSUB_NAME_EMPTY"}},
		{"PUT /v1.0/publish/pubsub/", nil, 404, []string{"ERR_TOPIC_NAME_EMPTY", "topic is empty in pubsub pubsub", `"resource_name":"pubsub"`}},
		{orders + "?metadata.rawPayload=maybe", nil, 400, []string{"ERR_PUBSUB_REQUEST_METADATA", "rawPayload value must be a valid boolean: actual is 'maybe'"}},
		{orders + "?metadata.Tribus-Delay=1h", nil, 400, []string{"use deliverAfter"}},
		{orders + "?metadata.deliverAfter=soon", nil, 400, []string{"deliverAfter must be a duration"}},
		{orders + "?metadata.deliverAt=noon", nil, 400, []string{"must be a time"}},
		{orders, []string{"Content-Type", "application/cloudevents+json"}, 500, []string{"ERR_PUBSUB_CLOUD_EVENTS_SER", "cannot create cloudevent", `"appID":"shop"`}},
		{orders, []string{"Origin", "https://example.org"}, 403, []string{"another origin"}},
		{orders, []string{"Origin", "null"}, 403, []string{"another origin"}},
		{orders, []string{"Origin", "http://rebound.example", "Host", "rebound.example"}, 403, []string{"Host"}},
		{"GET /v1.0/publish/pubsub/orders", nil, 404, []string{"no endpoint"}},
		{"GET /", nil, 404, []string{"no endpoint"}},
		{"POST /v1.0/publish/bulk/pubsub/orders", nil, 400, []string{"ERR_PUBSUB_EVENTS_SER", "DAPR_PUBSUB_UNMARSHAL_EVENTS"}},
		{"POST /v1.0-alpha1/publish/bulk/other/orders", nil, 404, []string{"ERR_PUBSUB_NOT_FOUND"}},
		{"POST /v1.0/tribus/replay/pubsub/orders", nil, 404, []string{"not now subscribed"}},
		{"POST /v1.0/state/store", nil, 501, []string{"state", "not implemented"}},
		{"POST /orders", []string{"dapr-app-id", "other"}, 501, []string{"service invocation"}},
		{"GET /v1.0/healthz?appid=other", nil, 500, []string{"ERR_HEALTH_APPID_NOT_MATCH"}},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		status, answer := s.do(method, path, strings.NewReader("refused"), c.headers...)
		if status != c.status {
			t.Errorf("%s %v: status %d, want %d", c.request, c.headers, status, c.status)
		}
		wantText(t, answer, c.want...)
	}
	s.publish("orders", "first")
	wantFields(t, decode(t, receive(t, s.watch("orders", "test")).Body), map[string]any{"data": "first"})
}

func TestBodyLimit(t *testing.T) {
	s := startSidecar(t, setup{})
	largest := strings.Repeat("\xff", 4<<20)
	chunked := struct{ io.Reader }{strings.NewReader(largest + "!")}
	for _, body := range []io.Reader{strings.NewReader(largest + "!"), chunked} {
		status, answer := s.do("POST", "/v1.0/publish/pubsub/orders", body)
		if status != 500 {
			t.Errorf("status %d", status)
		}
		wantText(t, answer, "ERR_PUBSUB_PUBLISH_MESSAGE", "limit of 4194304 bytes")
	}
	s.publish("orders", largest)
	if got := decode(t, receive(t, s.watch("orders", "test")).Body)["data_base64"].(string); len(got) != (len(largest)+2)/3*4 {
		t.Fatalf("stored %d bytes of base64", len(got))
	}
}

func TestBrokenRequestsStoreNothing(t *testing.T) {
	s := startSidecar(t, setup{})
	const head = "POST /v1.0/publish/pubsub/orders HTTP/1.1\r\nHost: localhost\r\n"
	for _, request := range []string{
		head + "Content-Length: 100\r\n\r\ncut short",
		head + "Content-Length: 100000\r\n\r\n" + strings.Repeat("cut short", 2000),
		head + "Transfer-Encoding: chunked\r\n\r\n3\r\ncut\r\n",
		head + "Long: " + strings.Repeat("x", 100_000) + "\r\n\r\n",
		"POST /v1.0/publish/pubsub/%zz HTTP/1.1\r\nHost: localhost\r\n\r\n",
		"\x00\x01 not HTTP\r\n\r\n",
	} {
		conn, err := net.Dial("tcp", s.address)
		must(t, err)
		must(t, conn.SetDeadline(time.Now().Add(patience)))
		_, err = io.WriteString(conn, request)
		must(t, errors.Join(err, conn.(*net.TCPConn).CloseWrite()))
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err == nil && resp.StatusCode < 400 || err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%.100q: %v, %v", request, resp, err)
		}
		conn.Close()
	}
	s.publish("orders", "first")
	wantFields(t, decode(t, receive(t, s.watch("orders", "test")).Body), map[string]any{"data": "first"})
}

// An interceptor is a binder whose publishes must first pass a check.
type interceptor struct {
	binder.Binder
	check func(topic string) error
}

type publishFunc func(context.Context, *binder.Message) error

func (f publishFunc) Publish(ctx context.Context, m *binder.Message) error { return f(ctx, m) }

func (f publishFunc) PublishAll(ctx context.Context, messages []binder.Message) []error {
	outcomes := make([]error, len(messages))
	for i := range messages {
		outcomes[i] = f(ctx, &messages[i])
	}
	return outcomes
}

func (i *interceptor) BindProducer(ctx context.Context, c binder.ProducerConfig) (binder.Producer, error) {
	producer, err := i.Binder.BindProducer(ctx, c)
	return publishFunc(func(ctx context.Context, m *binder.Message) error {
		if err := i.check(c.Destination); err != nil {
			return err
		}
		return producer.Publish(ctx, m)
	}), err
}

func TestBrokerFailureIsReported(t *testing.T) {
	s := startSidecar(t, setup{binder: &interceptor{newBinder(t), func(string) error { return errors.New("disk full") }}})
	status, answer := s.do("POST", "/v1.0/publish/pubsub/orders", nil)
	if status != 500 {
		t.Errorf("status %d", status)
	}
	wantText(t, answer, "ERR_PUBSUB_PUBLISH_MESSAGE", "error when publishing to topic orders in pubsub pubsub: disk full")
}
