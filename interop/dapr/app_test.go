//go:build interop

package dapr

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"example.com/tribus/internal/binarytest"
)

// A recorder is an app inside the test. It notes each delivery, and answers from a script.
type recorder struct {
	subscriptions string // a JSON array, as /dapr/subscribe returns it

	mu         sync.Mutex
	script     []answer
	deliveries []fields
}

// An answer is what an app says to one attempt. The zero value is an empty reply.
type answer struct {
	status string // such as "RETRY"
	code   int    // an HTTP status or a gRPC code, in place of success
	body   string // of an HTTP reply, in place of one that holds status
}

// follow gives each message the script's answers in turn, and then SUCCESS. Dead
// letters always get SUCCESS.
func (r *recorder) follow(script ...answer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.script = script
}

func (r *recorder) record(delivery fields) answer {
	r.mu.Lock()
	defer r.mu.Unlock()
	attempt := 0
	for _, earlier := range r.deliveries {
		if compareMessages(earlier, delivery) == 0 {
			attempt++
		}
	}
	r.deliveries = append(r.deliveries, delivery)
	if attempt < len(r.script) && delivery["route"] != `"dead"` {
		return r.script[attempt]
	}
	return answer{status: "SUCCESS"}
}

// compareMessages tells apart the messages of one test by their route and the
// member "n" of their data.
func compareMessages(a, b fields) int {
	return cmp.Or(cmp.Compare(a["route"], b["route"]), cmp.Compare(a["event.data.n"], b["event.data.n"]))
}

// take returns the deliveries by message, with each one's attempts in order, and
// forgets them.
func (r *recorder) take() []fields {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := slices.SortedStableFunc(slices.Values(r.deliveries), compareMessages)
	r.deliveries = nil
	return taken
}

// await takes the deliveries once there are at least count.
func (r *recorder) await(t testing.TB, count int) []fields {
	t.Helper()
	binarytest.Eventually(t, strconv.Itoa(count)+" deliveries are made", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return len(r.deliveries) >= count
	})
	return r.take()
}

// attach starts a sidecar that delivers to the recorder by "http", "grpc" or "stream".
func (r *recorder) attach(t testing.TB, p platform, protocol string, args ...string) *sidecar {
	if protocol == "stream" {
		s := p.start(t, "shop", args...)
		s.awaitSubscribed(t)
		r.openStreams(t, s)
		return s
	}
	serve := r.serveHTTP
	if protocol == "grpc" {
		serve = r.serveGRPC
	}
	_, port, err := net.SplitHostPort(serve(t).String())
	must(t, err)
	s := p.start(t, "shop", slices.Concat(args, []string{"--app-port", port, "--app-protocol", protocol})...)
	s.awaitSubscribed(t)
	return s
}

func (r *recorder) serveHTTP(t testing.TB) net.Addr {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /dapr/subscribe", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, r.subscriptions) })
	mux.HandleFunc("POST /", func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			t.Error(err)
		}
		delivery := fields{}
		delivery.set("route", strings.TrimPrefix(request.URL.Path, "/"))
		delivery.setHeaders(request.Header)

		var a answer
		var reply any
		if request.Header.Get("Content-Type") == "application/json" {
			a, reply = r.recordBatch(t, delivery, body)
		} else {
			delivery.setText("event", string(body))
			a = r.record(delivery)
			reply = map[string]string{"status": a.status}
		}
		w.WriteHeader(cmp.Or(a.code, http.StatusOK))
		if a.status == "" {
			_, _ = io.WriteString(w, a.body)
		} else {
			_ = json.NewEncoder(w).Encode(reply)
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.Listener.Addr()
}

// recordBatch notes each entry as a delivery, since timing decides which of them
// share a call. It returns the answer to the last, and a reply for them all.
func (r *recorder) recordBatch(t testing.TB, call fields, body []byte) (last answer, reply any) {
	var batch struct{ Entries []map[string]json.RawMessage }
	if err := json.Unmarshal(body, &batch); err != nil {
		t.Error(err)
	}
	call.setText("batch", string(body))
	call.remove("batch.entries")
	var statuses []map[string]any
	for _, entry := range batch.Entries {
		delivery := maps.Clone(call)
		for name, value := range entry {
			delivery.setText(name, string(value))
		}
		last = r.record(delivery)
		statuses = append(statuses, map[string]any{"entryId": entry["entryId"], "status": last.status})
	}
	return last, map[string]any{"statuses": statuses}
}
