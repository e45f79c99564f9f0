//go:build interop

package dapr

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// Tribus has the app's pub/sub, and a daprd behind it has the rest.
func TestDaprdBehindForwardTo(t *testing.T) {
	needDaprd(t)
	t.Parallel()
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/echo" {
			http.NotFound(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "text/plain")
		w.Header().Set("X-Echo", r.Header.Get("X-Echo"))
		fmt.Fprintf(w, "%s %s %s", r.Method, r.URL.RequestURI(), body)
	}))
	t.Cleanup(echo.Close)
	_, port, err := net.SplitHostPort(echo.Listener.Addr().String())
	must(t, err)

	store := component("store", "state.in-memory")
	behind := platform{sidecar: daprd}.start(t, "shop", "--app-port", port, resources(t, store))
	behind.awaitSubscribed(t)
	p := tribus(t)
	app := &recorder{subscriptions: `[{"pubsubName": "pubsub", "topic": "orders", "route": "orders"}]`}
	s := app.attach(t, p, "http", resources(t, store, p.component("pubsub")),
		"--forward-to", "127.0.0.1:"+behind.httpPort+",127.0.0.1:"+behind.grpcPort)

	expect := func(got reply, status int, text string) {
		t.Helper()
		if got.status != status || !strings.Contains(got.body, text) {
			t.Errorf("got %d %q, want %d and %q", got.status, got.body, status, text)
		}
	}
	expect(s.call(t, "POST /v1.0/state/store", `[{"key": "by-http", "value": {"a":1}}]`), http.StatusNoContent, "")
	s.launch(t, "0", goProgram("blocks")).Wait().ExpectOutput(t, fmt.Sprintf("dapr client initializing for: 127.0.0.1:%s\n", s.grpcPort)+
		"state {\"a\":1}\nmissing store InvalidArgument\ninvoked PUT /echo?x=1 ping\n")
	state := s.call(t, "GET /v1.0/state/store/by-grpc", "")
	expect(state, http.StatusOK, `"saved"`)
	if want := behind.call(t, "GET /v1.0/state/store/by-grpc", "").header.Get("Etag"); want == "" || state.header.Get("Etag") != want {
		t.Errorf("got the ETag %q, want %q", state.header.Get("Etag"), want)
	}
	expect(s.call(t, "GET /v1.0/state/missing/key", ""), http.StatusBadRequest, "ERR_STATE_STORE_NOT_FOUND")

	invoked := s.call(t, "PUT /v1.0/invoke/shop/method/echo?x=a%20b", "ping", "X-Echo", "kept")
	expect(invoked, http.StatusOK, "PUT /echo?x=a%20b ping")
	if got := invoked.header.Get("X-Echo"); got != "kept" {
		t.Errorf("got the header %q back, want %q", got, "kept")
	}
	expect(s.call(t, "POST /echo", "by header", "dapr-app-id", "shop"), http.StatusOK, "POST /echo by header")
	expect(s.call(t, "GET /v1.0/invoke/shop/method/absent", ""), http.StatusNotFound, "404 page not found")

	s.publish(t, "orders", jsonType, `{"n": 1}`)
	expectSame(t, summaries(app.await(t, 1), "event.data"), []string{"event.data.n=1"})
}
