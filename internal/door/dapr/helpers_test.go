package dapr_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"

	"example.com/tribus/binder"
	"example.com/tribus/binder/embedded"
	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/door/dapr"
	"example.com/tribus/internal/door/dapr/resource"
)

const (
	patience    = 30 * time.Second
	traceParent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	ordersList  = `[{"pubsubname":"pubsub","topic":"orders","route":"/orders"}]`
	deadList    = `[{"pubsubname":"pubsub","topic":"orders","route":"/orders","deadLetterTopic":"dead"}]`
)

func newBinder(t testing.TB) binder.Binder {
	b := embedded.New(brokertest.New(t), nil)
	t.Cleanup(func() { _ = b.Close(t.Context()) })
	return b
}

// A sidecar is a running door.
type sidecar struct {
	*dapr.Server
	t       *testing.T
	binder  binder.Binder
	address string
	client  *http.Client
	grpc    *grpc.ClientConn
}

// A setup is what a sidecar starts with. Its one component is named "pubsub".
type setup struct {
	dapr.Options
	binder        binder.Binder
	component     resource.Component
	subscriptions []resource.Subscription
	policies      resource.Policies
	configuration resource.Configuration
}

func (c setup) resources() dapr.Resources {
	c.component.Name = "pubsub"
	return dapr.Resources{
		Components:    []dapr.Component{{Component: c.component, Binder: c.binder}},
		Subscriptions: c.subscriptions, Resiliency: resource.Resiliency{Default: c.policies}, Configuration: c.configuration,
	}
}

func startSidecar(t *testing.T, c setup) *sidecar {
	t.Helper()
	if c.binder == nil {
		c.binder = newBinder(t)
	}
	c.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	c.Backoff = binder.Backoff{Initial: 5 * time.Millisecond, Max: 50 * time.Millisecond}
	server, err := dapr.New(c.Options)
	must(t, err)
	must(t, server.Load(t.Context(), c.resources()))

	httpListener, grpcListener := listen(t, "127.0.0.1:0"), listen(t, "127.0.0.1:0")
	s := &sidecar{
		Server: server, t: t, binder: c.binder, address: httpListener.Addr().String(),
		client: &http.Client{Transport: &http.Transport{}, Timeout: patience}, grpc: dialGRPC(t, grpcListener),
	}
	served := make(chan error, 2)
	go func() { served <- s.ServeAPI(httpListener) }()
	go func() { served <- s.ServeGRPC(grpcListener) }()
	t.Cleanup(func() {
		_ = s.Shutdown(t.Context()) // cancelled by now, so held handlers are cut short
		s.client.CloseIdleConnections()
		must(t, errors.Join(receive(t, served), receive(t, served)))
	})
	return s
}

func (s *sidecar) stop() {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	must(s.t, s.Shutdown(ctx))
}

// do makes a request. Headers are name, value, name, value.
func (s *sidecar) do(method, path string, body io.Reader, headers ...string) (status int, answer string) {
	s.t.Helper()
	req, err := http.NewRequest(method, "http://"+s.address+path, body)
	must(s.t, err)
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Add(pair[0], pair[1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := s.client.Do(req)
	must(s.t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	must(s.t, err)
	return resp.StatusCode, string(text)
}

// publish sends body to target, which is a topic and a query.
func (s *sidecar) publish(target, body string, headers ...string) {
	s.t.Helper()
	if status, answer := s.do("POST", "/v1.0/publish/pubsub/"+target, strings.NewReader(body), headers...); status != http.StatusNoContent {
		s.t.Fatalf("publish to %s: %d %s", target, status, answer)
	}
}

// awaitMetadata returns the metadata once it contains text.
func (s *sidecar) awaitMetadata(text string) string {
	s.t.Helper()
	poll := time.NewTicker(5 * time.Millisecond)
	defer poll.Stop()
	for deadline := time.Now().Add(patience); ; <-poll.C {
		_, metadata := s.do("GET", "/v1.0/metadata", nil)
		if strings.Contains(metadata, text) {
			return metadata
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("no %q in %s", text, metadata)
		}
	}
}

// store publishes to "orders" without passing through the door.
func (s *sidecar) store(m binder.Message) {
	s.t.Helper()
	producer, err := s.binder.BindProducer(s.t.Context(), binder.ProducerConfig{Destination: "orders"})
	must(s.t, err)
	must(s.t, producer.Publish(s.t.Context(), &m))
}

// watch returns the messages of a topic that group has not acknowledged.
func (s *sidecar) watch(topic, group string) <-chan binder.Message {
	s.t.Helper()
	got := make(chan binder.Message, 100)
	config := binder.ConsumerConfig{Destination: topic, Group: group}
	_, err := s.binder.BindConsumer(s.t.Context(), config, func(_ context.Context, d *binder.Delivery) error {
		m := d.Message
		m.Headers, m.Body = append([]binder.Header(nil), m.Headers...), bytes.Clone(m.Body)
		got <- m
		return nil
	})
	must(s.t, err)
	return got
}

// An app is a Dapr application that records what is delivered to it.
type app struct {
	*httptest.Server
	got chan delivery
}

type delivery struct {
	target string
	header http.Header
	host   string
	body   []byte
	event  map[string]any
}

// An answer is an app's handler. Nil takes everything.
type answer func(w http.ResponseWriter, r *http.Request, d delivery)

func startApp(t *testing.T, list string, answer answer) *app {
	return startAppOn(t, "127.0.0.1:0", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, list) }, answer)
}

func startAppOn(t *testing.T, address string, list http.HandlerFunc, answer answer) *app {
	a := &app{got: make(chan delivery, 1000)}
	handle := func(w http.ResponseWriter, r *http.Request) {
		if r.Method == "GET" {
			list(w, r)
			return
		}
		d := delivery{target: r.RequestURI, header: r.Header, host: r.Host}
		d.body, _ = io.ReadAll(r.Body)
		if err := json.Unmarshal(d.body, &d.event); err != nil {
			t.Errorf("the app got %s %q: %v", r.Method, d.body, err)
		}
		select {
		case a.got <- d:
		case <-r.Context().Done():
		}
		if answer != nil {
			answer(w, r, d)
		}
	}
	a.Server = &httptest.Server{Listener: listen(t, address), Config: &http.Server{Handler: http.HandlerFunc(handle)}}
	a.Start()
	t.Cleanup(a.Close)
	return a
}

func (a *app) setup() setup { return setupFor(a.Listener, "http") }

func setupFor(app net.Listener, protocol string) setup {
	return setup{Options: dapr.Options{AppID: "shop", AppPort: app.Addr().(*net.TCPAddr).Port, AppProtocol: protocol}}
}

// noApp is the setup of an app that only publishes, or subscribes by a stream.
func noApp() setup { return setup{Options: dapr.Options{AppID: "shop"}} }

// answerWith is an answer that is always the same.
func answerWith(status int) answer {
	return func(w http.ResponseWriter, _ *http.Request, _ delivery) { w.WriteHeader(status) }
}

// holdUntil is an answer that waits for release.
func holdUntil(release <-chan struct{}) answer {
	return func(_ http.ResponseWriter, r *http.Request, _ delivery) {
		select {
		case <-release:
		case <-r.Context().Done():
		}
	}
}

func listen(t testing.TB, address string) net.Listener {
	t.Helper()
	ln, err := net.Listen("tcp", address)
	must(t, err)
	return ln
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func receive[T any](t testing.TB, c <-chan T) T {
	t.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(patience):
		t.Fatal("timed out")
		panic("unreachable")
	}
}

func decode(t *testing.T, body []byte) (event map[string]any) {
	t.Helper()
	must(t, json.Unmarshal(body, &event))
	return event
}

// wantFields checks some of an event's fields. A nil value must be absent.
func wantFields(t *testing.T, event, want map[string]any) {
	t.Helper()
	for name, value := range want {
		if event[name] != value {
			t.Errorf("%s is %#v, want %#v", name, event[name], value)
		}
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %s in %s", part, text)
		}
	}
}
