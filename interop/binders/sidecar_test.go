//go:build interop

package binders

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"example.com/tribus/internal/binarytest"
)

const retryOnce = `apiVersion: dapr.io/v1alpha1
kind: Resiliency
metadata: {name: once}
spec:
  policies: {retries: {once: {policy: constant, duration: 10ms, maxRetries: 1}}}
  targets: {components: {bus: {inbound: {retry: once}}}}
`

func tribusSidecar(t *testing.T, args ...string) *exec.Cmd {
	return binarytest.Command(t, append([]string{"sidecar"}, args...)...)
}

// A daprApp is an application with its sidecar. It counts the events that it takes, by their ids.
type daprApp struct {
	*tally
	t       *testing.T
	sidecar *binarytest.Process
	api     string
	events  sync.Map // by id
	failing atomic.Bool
}

type daprEvent struct {
	ID, Source, DataContentType string
	Data                        json.RawMessage
	header                      http.Header
}

func startDaprApp(t *testing.T, b broker, sidecar func(*testing.T, ...string) *exec.Cmd, id, topic string) *daprApp {
	a := &daprApp{tally: newTally(), t: t}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /dapr/subscribe", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `[{"pubsubname":"bus","topic":%q,"route":"/events"}]`, topic)
	})
	routes.HandleFunc("POST /events", func(w http.ResponseWriter, r *http.Request) {
		if a.failing.Load() {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		event := daprEvent{header: r.Header}
		if err := json.NewDecoder(r.Body).Decode(&event); err != nil {
			t.Errorf("%s got no event: %v", id, err)
		}
		a.events.Store(event.ID, event)
		a.add(event.ID)
	})
	app := httptest.NewServer(routes)
	t.Cleanup(app.Close)
	appURL, err := url.Parse(app.URL)
	must(t, err)

	component := "apiVersion: dapr.io/v1alpha1\nkind: Component\nmetadata: {name: bus}\nspec:\n  type: " + b.Type + "\n  version: v1\n  initTimeout: 1m\n  metadata:\n"
	for name, value := range b.Metadata {
		component += fmt.Sprintf("  - {name: %s, value: %q}\n", name, value)
	}
	dir, port := t.TempDir(), freePort(t)
	writeFile(t, dir, "bus.yaml", component)
	writeFile(t, dir, "resiliency.yaml", retryOnce)
	a.api = "http://" + loopback(port) + "/v1.0/"
	a.sidecar = binarytest.Spawn(t, sidecar(t, "--app-id", id, "--app-port", appURL.Port(), "--resources-path", dir,
		"--dapr-listen-addresses", "127.0.0.1", "--dapr-http-port", port, "--dapr-grpc-port", freePort(t)))
	binarytest.Eventually(t, id+"'s sidecar is healthy", func() bool {
		a.sidecar.ExpectRunning()
		response, err := http.Get(a.api + "healthz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusNoContent
	})
	return a
}

func (a *daprApp) publish(topic string, id int, query, body string) {
	a.t.Helper()
	response, err := http.Post(fmt.Sprintf("%spublish/bus/%s?metadata.cloudevent.id=%d%s", a.api, topic, id, query), "application/json", strings.NewReader(body))
	must(a.t, err)
	defer response.Body.Close()
	if answer, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusNoContent {
		a.t.Fatalf("publishing gave %s: %s", response.Status, answer)
	}
}

func (a *daprApp) event(id int) daprEvent {
	a.await(a.t, id, id+1)
	event, _ := a.events.Load(strconv.Itoa(id))
	return event.(daprEvent)
}

func (a *daprApp) stop() {
	must(a.t, a.sidecar.Cmd.Process.Signal(syscall.SIGTERM))
	a.sidecar.Wait()
}

// sidecarParksAndReplays takes an event through the binary, the broker and a parking topic.
func sidecarParksAndReplays(t *testing.T, b broker) {
	app := startDaprApp(t, b, tribusSidecar, "bank", "payments")
	app.publish("payments", 0, "", "{}")
	app.await(t, 0, 1)

	app.failing.Store(true)
	app.publish("payments", 1, "", "{}")
	app.sidecar.Await(&app.sidecar.Stdout, "to=payments-parked-bank")
	app.failing.Store(false)
	// A replay ends after a second of silence, which a busy machine can cause.
	binarytest.Eventually(t, "a replay delivers the event", func() bool {
		response, err := http.Post(app.api+"tribus/replay/bus/payments", "", nil)
		must(t, err)
		must(t, response.Body.Close())
		return app.count("1") > 0
	})
	app.stop()
}
