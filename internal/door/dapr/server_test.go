package dapr_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/tribus/internal/door/dapr"
)

func TestTokens(t *testing.T) {
	listToken := make(chan string, 1)
	a := startAppOn(t, "127.0.0.1:0", func(w http.ResponseWriter, r *http.Request) {
		listToken <- r.Header.Get("dapr-api-token")
		_, _ = io.WriteString(w, ordersList)
	}, nil)
	opts := a.setup()
	opts.APIToken, opts.AppAPIToken = "for-sidecar", "for-app"
	s := startSidecar(t, opts)

	for _, token := range []string{"", "for-app", "for-sidecar2"} {
		for method, path := range map[string]string{"POST": "/v1.0/publish/pubsub/orders", "GET": "/v1.0/metadata", "PUT": "/v1.0/healthz/../metadata/k"} {
			if status, answer := s.do(method, path, nil, "dapr-api-token", token); status != 401 || answer != "invalid api token\n" {
				t.Errorf("%s with %q: %d %s", path, token, status, answer)
			}
		}
	}
	if status, _ := s.do("GET", "/v1.0/healthz/outbound", nil); status != 204 {
		t.Errorf("health without a token: %d", status)
	}
	s.publish("orders", "", "dapr-api-token", "for-sidecar")
	if list, delivery := receive(t, listToken), receive(t, a.got).header.Get("dapr-api-token"); list != "for-app" || delivery != "for-app" {
		t.Errorf("the app got the tokens %q and %q", list, delivery)
	}
}

func TestSidecarIsUsableBeforeTheAppStarts(t *testing.T) {
	gone := startApp(t, "", nil)
	gone.Close()
	s := startSidecar(t, gone.setup())
	health := func(path string) int {
		status, _ := s.do("GET", "/v1.0/"+path, nil)
		return status
	}
	wantText(t, s.awaitMetadata("not reachable"), `"id":"shop"`, `"name":"pubsub"`, `"protocol":"http"`)
	if outbound, all := health("healthz/outbound"), health("healthz"); outbound != 204 || all != 500 {
		t.Fatalf("outbound health is %d and health %d", outbound, all)
	}
	s.publish("orders", "early")

	a := restartApp(t, gone, ordersList)
	wantFields(t, receive(t, a.got).event, map[string]any{"data": "early"})
	s.awaitMetadata(`"subscriptions":[{"pubsubname":"pubsub","topic":"orders","rules":[{"path":"/orders"}],"deadLetterTopic":"","type":"PROGRAMMATIC"}]`)
	if status := health("healthz"); status != 204 {
		t.Fatalf("health is %d", status)
	}
}

func restartApp(t *testing.T, old *app, list string) *app {
	return startAppOn(t, old.Listener.Addr().String(), func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, list) }, nil)
}

func TestBacklogWaitsForAStoppedApp(t *testing.T) {
	a := startApp(t, deadList, nil)
	s := startSidecar(t, a.setup())
	s.publish("orders", "before")
	receive(t, a.got)
	a.Close()

	s.publish("orders", "while stopped")
	s.awaitMetadata("not reachable")
	a = restartApp(t, a, strings.Replace(deadList, "/orders", "/moved", 1))
	if d := receive(t, a.got); d.event["data"] != "while stopped" || d.target != "/moved" {
		t.Fatalf("got %s at %s", d.body, d.target)
	}
}

func TestSubscribingKeepsTrying(t *testing.T) {
	var calls atomic.Int32
	a := startAppOn(t, "127.0.0.1:0", func(w http.ResponseWriter, _ *http.Request) {
		switch calls.Add(1) {
		case 1:
			w.WriteHeader(503)
		case 2:
			_, _ = io.WriteString(w, "<html>")
		case 3:
			panic(http.ErrAbortHandler)
		default:
			_, _ = io.WriteString(w, ordersList)
		}
	}, nil)
	s := startSidecar(t, a.setup())
	s.publish("orders", "hi")
	wantFields(t, receive(t, a.got).event, map[string]any{"data": "hi"})
}

func TestSubscriptionList(t *testing.T) {
	a := startApp(t, `[
		{"pubSubName":"pubsub","Topic":"net","Route":"no-slash"},
		{"pubsubname":"pubsub","topic":"both","route":"/old","routes":{"default":"/new?a=b c"}},
		{"pubsubname":"pubsub","topic":"twice","route":"/first"},
		{"pubsubname":"pubsub","topic":"twice","route":"/last","metadata":null,"bulkSubscribe":{"enabled":false}},
		{"pubsubname":"pubsub","topic":"twice"},
		{"pubsubname":"pubsub","topic":"always","routes":{"rules":[{"match":"","path":"/rule"}]}},
		{"pubsubname":"pubsub","topic":"rules","routes":{"rules":[{"match":"a b","path":"/a"}],"default":"/b"}},
		{"pubsubname":"pubsub","topic":"many","route":"/a","metadata":{"maxConcurrentHandlers":"-1"}},
		{"pubsubname":"pubsub","topic":"raw","route":"/a","metadata":{"rawPayload":"maybe"}},
		{"pubsubname":"pubsub","topic":"nowhere"},
		{"pubsubname":"redis","topic":"other","route":"/a"}]`, nil)
	s := startSidecar(t, a.setup())
	metadata := s.awaitMetadata("PROGRAMMATIC")
	wantText(t, metadata, `rules":"\"a b\" is not a CEL expression`, `many":"maxConcurrentHandlers`,
		`raw":"rawPayload value`, `nowhere":"it has no route`, `other":"pubsub redis is not found`)
	routes := map[string]string{"net": "/no-slash", "both": "/new?a=b%20c", "twice": "/last", "always": "/rule"}
	if n := strings.Count(metadata, "tribus.problem"); n != 5 {
		t.Errorf("%d problems in %s", n, metadata)
	}
	for topic, want := range routes {
		s.publish(topic, "")
		if got := receive(t, a.got).target; got != want {
			t.Errorf("%s went to %s, want %s", topic, got, want)
		}
	}
}

func TestExtendedMetadata(t *testing.T) {
	s := startSidecar(t, setup{})
	large := strings.Repeat("x", 600<<10)
	for _, c := range []struct {
		key, value string
		status     int
	}{{"a", large, 204}, {"b", large, 400}, {"a", large, 204}, {"a", "42", 204}} {
		if status, answer := s.do("PUT", "/v1.0/metadata/"+c.key, strings.NewReader(c.value)); status != c.status {
			t.Fatalf("put %s: %d %s", c.key, status, answer)
		}
	}
	s.awaitMetadata(`"extended":{"a":"42","daprRuntimeVersion"`)
}

func TestBadOptions(t *testing.T) {
	for want, opts := range map[string]dapr.Options{
		"needs an app id": {AppPort: 1},
		`protocol "ftp"`:  {AppProtocol: "ftp"},
		"missing port":    {ForwardGRPC: "localhost"},
	} {
		_, err := dapr.New(opts)
		wantText(t, fmt.Sprint(err), want)
	}
}

func TestShutdownLetsHandlersFinishAndPublish(t *testing.T) {
	release := make(chan struct{})
	a := startApp(t, ordersList, holdUntil(release))
	s := startSidecar(t, a.setup())
	s.publish("orders", "running")
	receive(t, a.got)

	stopped := make(chan error, 1)
	go func() { stopped <- s.Shutdown(t.Context()) }()
	s.publish("receipts", "from the handler")
	if len(stopped) > 0 {
		t.Fatal("Shutdown returned while a handler ran")
	}
	close(release)
	must(t, receive(t, stopped))
	wantAllSettled(t, s)
}

func TestForcedShutdownLosesNothing(t *testing.T) {
	a := startApp(t, deadList, holdUntil(nil))
	s := startSidecar(t, a.setup())
	s.publish("orders", "unfinished")
	receive(t, a.got)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := s.Shutdown(ctx); !errors.Is(err, context.Canceled) {
		t.Fatalf("Shutdown returned %v", err)
	}
	wantFields(t, decode(t, receive(t, s.watch("orders", "shop")).Body), map[string]any{"data": "unfinished"})
}

func TestShutdownAnswersWhatWasReceived(t *testing.T) {
	entered, release := make(chan struct{}), make(chan struct{})
	s := startSidecar(t, setup{binder: &interceptor{newBinder(t), func(string) error {
		close(entered)
		<-release
		return nil
	}}})
	dial := func(request string) net.Conn {
		conn, err := net.Dial("tcp", s.address)
		must(t, err)
		t.Cleanup(func() { conn.Close() })
		must(t, conn.SetDeadline(time.Now().Add(patience)))
		_, err = io.WriteString(conn, request)
		must(t, err)
		return conn
	}
	idle := dial("")
	busy := dial("POST /v1.0/publish/pubsub/orders HTTP/1.1\r\nHost: localhost\r\n\r\n")
	receive(t, entered)

	stopped := make(chan error, 1)
	go func() { stopped <- s.Shutdown(t.Context()) }()
	if text, err := io.ReadAll(idle); err != nil || len(text) > 0 {
		t.Fatalf("the idle connection read %q, %v", text, err)
	}
	close(release)
	answer, err := io.ReadAll(busy)
	must(t, errors.Join(err, receive(t, stopped)))
	wantText(t, string(answer), "204 No Content", "Connection: close")
}

func TestOtherAppProtocols(t *testing.T) {
	for protocol, want := range map[string]string{"https": "HTTP/1.1", "h2c": "HTTP/2.0"} {
		got := make(chan string, 1)
		a := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == "GET" {
				_, _ = io.WriteString(w, deadList)
				return
			}
			got <- r.Proto + r.URL.Path + r.Header.Get("pubsubname")
			_, _ = io.WriteString(w, `{"status":"DROP"}`)
		}))
		if protocol == "https" {
			a.StartTLS()
		} else {
			a.Config.Protocols = new(http.Protocols)
			a.Config.Protocols.SetUnencryptedHTTP2(true)
			a.Start()
		}
		t.Cleanup(a.Close)
		s := startSidecar(t, setupFor(a.Listener, protocol))
		s.publish("orders", "hi")
		wantText(t, receive(t, got), want+"/orderspubsub")
		receive(t, s.watch("dead", "test"))
	}
}

func TestPublicPortChangesNothing(t *testing.T) {
	s := startSidecar(t, noApp())
	ln := listen(t, "127.0.0.1:0")
	go func() { _ = s.ServePublic(ln) }()
	s.address = ln.Addr().String()
	for request, want := range map[string]int{
		"GET /v1.0/healthz": 204, "GET /v1.0/metadata": 200,
		"PUT /v1.0/metadata/a": 404, "POST /v1.0/shutdown": 404, "POST /v1.0/publish/pubsub/orders": 404, "GET /v1.0/state/a/b": 404,
	} {
		method, path, _ := strings.Cut(request, " ")
		if status, _ := s.do(method, path, nil); status != want {
			t.Errorf("%s: %d", request, status)
		}
	}
}
