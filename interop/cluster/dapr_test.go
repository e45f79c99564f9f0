//go:build interop && linux

package cluster

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"

	"example.com/tribus/internal/binarytest"
)

const daprTopic = "notices"

func daprFlow(ns *nodes) *flow {
	t := ns.t
	f := newFlow(t, "Dapr", 0)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /dapr/subscribe", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `[{"pubsubname":"pubsub","topic":%q,"route":"/notice"}]`, daprTopic)
	})
	routes.HandleFunc("POST /notice", func(w http.ResponseWriter, r *http.Request) {
		var event struct{ Data json.RawMessage }
		if err := json.NewDecoder(r.Body).Decode(&event); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		f.receive(event.Data)
	})
	app := httptest.NewServer(routes)
	t.Cleanup(app.Close)
	address, err := url.Parse(app.URL)
	must(t, err)
	sidecar := ns.spawn(ns.binary, "sidecar", "--app-id", "app", "--app-port", address.Port(), "--broker", strings.Join(addresses(8222), ","))

	client := http.Client{Timeout: attemptTimeout}
	f.isTimed = true
	f.publish = func(n int) error {
		answer, err := client.Post("http://127.0.0.1:3500/v1.0/publish/pubsub/"+daprTopic, "application/json", bytes.NewReader(body(n)))
		if err != nil {
			return err
		}
		defer answer.Body.Close()
		if answer.StatusCode != http.StatusNoContent {
			return fmt.Errorf("the sidecar answered %s", answer.Status)
		}
		return nil
	}
	// A new subscription starts at the end of its topic.
	binarytest.Eventually(t, "the app is subscribed", func() bool {
		sidecar.ExpectRunning()
		_ = f.publish(0)
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.delivered[0]
	})
	return f
}
