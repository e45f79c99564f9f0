package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/tribus/internal/binarytest"
	"example.com/tribus/internal/store/disk"
)

func componentYAML(name, kind string) string {
	return fmt.Sprintf("apiVersion: dapr.io/v1alpha1\nkind: Component\nmetadata:\n  name: %s\nspec:\n  type: %s\n---\n", name, kind)
}

func subscriptionYAML(component, topic string) string {
	return fmt.Sprintf("apiVersion: dapr.io/v2alpha1\nkind: Subscription\nspec: {pubsubname: %s, topic: %s, routes: {default: /in}}\n---\n", component, topic)
}

// resourcesFolder holds text as r.yaml.
func resourcesFolder(t *testing.T, text string) string {
	t.Helper()
	dir := t.TempDir()
	saveResources(t, dir, text)
	return dir
}

// saveResources replaces r.yaml in one step, so that no reload sees half of it.
func saveResources(t *testing.T, dir, text string) {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(dir, "draft"), []byte(text), 0o600))
	must(t, os.Rename(filepath.Join(dir, "draft"), filepath.Join(dir, "r.yaml")))
}

// localData is a folder for a local broker, which must have ended by itself soon
// after the test's sidecars.
func localData(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "data")
	t.Cleanup(func() { awaitNoBroker(t, dir) })
	return dir
}

func awaitNoBroker(t *testing.T, dir string) {
	binarytest.Eventually(t, "the local broker has ended", func() bool {
		claim, err := disk.Claim(disk.OS, dir)
		if errors.Is(err, disk.ErrLocked) {
			return false
		}
		must(t, err)
		return claim.Close() == nil
	})
}

func sidecarCommand(t *testing.T, id string, args ...string) *exec.Cmd {
	return binarytest.Command(t, slices.Concat(strings.Fields("sidecar --dapr-http-port 0 --dapr-grpc-port 0 --app-id "+id), args)...)
}

func startSidecar(t *testing.T, cmd *exec.Cmd) *server {
	t.Helper()
	s := binarytest.Serve(t, cmd)
	return &server{s, t, s.Addresses}
}

func (s *server) expectPublish(component, topic, text string, want int) {
	s.t.Helper()
	if status, answer := s.call("dapr-http", "POST", "/v1.0/publish/"+component+"/"+topic, text); status != want {
		s.t.Errorf("publishing to %s answered %d %s, want %d", component, status, answer, want)
	}
}

// dismiss stops a sidecar as its app would.
func (s *server) dismiss() {
	s.t.Helper()
	s.call("dapr-http", "POST", "/v1.0/shutdown", "")
	if outcome := s.Wait(); outcome.Status != 0 {
		s.t.Errorf("exit status %d: %s", outcome.Status, outcome.Stderr)
	}
}

// A declaredApp has no subscriptions but those in YAML.
type declaredApp struct {
	t    *testing.T
	port string
	got  sync.Map
}

func startDeclaredApp(t *testing.T) *declaredApp {
	app, mux := &declaredApp{t: t}, http.NewServeMux()
	mux.HandleFunc("POST /in", func(_ http.ResponseWriter, r *http.Request) {
		var event struct{ Data string }
		if err := json.NewDecoder(r.Body).Decode(&event); err == nil {
			app.got.Store(event.Data, true)
		}
	})
	listening := httptest.NewServer(mux)
	t.Cleanup(listening.Close)
	app.port = portOf(listening.URL)
	return app
}

func (a *declaredApp) await(text string) {
	a.t.Helper()
	binarytest.Eventually(a.t, "the app gets "+text, func() bool {
		_, ok := a.got.Load(text)
		return ok
	})
}

func TestServeFollowsItsResources(t *testing.T) {
	t.Parallel()
	app, first := startDeclaredApp(t), componentYAML("orders", "pubsub.redis")+componentYAML("state", "state.redis")+subscriptionYAML("orders", "placed")
	dir := resourcesFolder(t, first)
	flags := []string{"--app-id", "shop", "--app-port", app.port, "--resources-path", dir}
	run(t, "", binarytest.ServeArgs(flags...)...).ExpectFailure(t, 1, `r.yaml:6: spec.type: component "orders": redisHost is missing; --replace-brokers`)

	s := serve(t, append(flags, "--replace-brokers")...)
	s.Await(&s.Stdout, "orders (pubsub.redis) is backed by this broker")
	s.Await(&s.Stdout, "state (state.redis) is skipped")
	s.expectPublish("orders", "placed", "one", http.StatusNoContent)
	s.expectPublish("pubsub", "paid", "two", http.StatusNoContent)
	app.await("one")

	saveResources(t, dir, first+subscriptionYAML("orders", "paid"))
	app.await("two")
	saveResources(t, dir, "kind: [")
	s.Await(&s.Stderr, "could not reload the resources")
	s.expectPublish("orders", "paid", "three", http.StatusNoContent)
	app.await("three")
	s.dismiss()
}

func TestSidecarOutlastsItsBroker(t *testing.T) {
	t.Parallel()
	data, app := t.TempDir(), startDeclaredApp(t)
	broker := serve(t, "--data", data)
	dir := resourcesFolder(t, subscriptionYAML("pubsub", "orders"))
	s := startSidecar(t, sidecarCommand(t, "shop", "--broker", broker.addresses["admin"], "--app-port", app.port, "--resources-path", dir))
	broker.expectPublish("pubsub", "orders", "before", http.StatusNoContent)
	app.await("before")

	broker.kill()
	broker = serve(t, "--data", data, "--admin-port", portOf(broker.addresses["admin"]))
	broker.expectPublish("pubsub", "orders", "after", http.StatusNoContent)
	app.await("after")
	s.dismiss()
}

func TestSidecarsShareTheLocalBroker(t *testing.T) {
	t.Parallel()
	data, app := localData(t), startDeclaredApp(t)
	starter := startSidecar(t, sidecarCommand(t, "starter", "--data", data))
	publisher := startSidecar(t, sidecarCommand(t, "publisher", "--data", data))
	starter.expectPublish("pubsub", "orders", "from the starter", http.StatusNoContent)
	starter.kill()
	publisher.expectPublish("pubsub", "orders", "after its death", http.StatusNoContent)
	publisher.dismiss()
	awaitNoBroker(t, data)

	// These race to start the next broker.
	var rivals []*binarytest.Process
	for i := range 3 {
		rivals = append(rivals, binarytest.Spawn(t, sidecarCommand(t, fmt.Sprint("rival", i), "--data", data)))
	}
	startSidecar(t, sidecarCommand(t, "shop", "--data", data, "--app-port", app.port, "--resources-path", resourcesFolder(t, subscriptionYAML("pubsub", "orders"))))
	app.await("from the starter")
	app.await("after its death")
	for _, rival := range rivals {
		rival.Await(&rival.Stdout, "msg=listening")
	}

	sub := binarytest.Command(t, "sub", "orders", "-n", "1")
	sub.Env = append(sub.Env, "TRIBUS_DATA="+data)
	if outcome := binarytest.Spawn(t, sub).Wait(); !strings.Contains(outcome.Stdout, "from the starter") {
		t.Errorf("sub did not find the local broker: %+v", outcome)
	}
}

func TestLocalBrokerStandsInWhileServeIsAway(t *testing.T) {
	t.Parallel()
	data, app := localData(t), startDeclaredApp(t)
	broker := serve(t, "--data", data)
	s := startSidecar(t, sidecarCommand(t, "shop", "--data", data, "--app-port", app.port, "--resources-path", resourcesFolder(t, subscriptionYAML("pubsub", "orders"))))
	broker.expectPublish("pubsub", "orders", "before", http.StatusNoContent)
	app.await("before")
	broker.kill()
	s.Await(&s.Stdout, "connected to the broker again")
	s.expectPublish("pubsub", "orders", "meanwhile", http.StatusNoContent)
	app.await("meanwhile")

	serve(t, "--data", data).expectPublish("pubsub", "orders", "after", http.StatusNoContent)
	app.await("after")
	run(t, "", binarytest.ServeArgs("--data", data)...).ExpectFailure(t, 1, "locked by another process")
	s.dismiss() // Otherwise it would start a broker in a folder that is being removed.
}

func TestBinaryNamedDaprdTakesItsFlags(t *testing.T) {
	t.Parallel()
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "daprd got ", r.URL.Path) }))
	defer other.Close()
	cmd := binarytest.Command(t, strings.Fields(`-app-id shop -dapr-http-port=0 --dapr-grpc-port 0 --dapr-public-port 0 --log-level=debug --mode standalone
		--dapr-listen-addresses=127.0.0.1 --metrics-port=9090 --enable-mtls=false --enable-profiling --placement-host-address localhost:50005
		--app-max-concurrency -1 --app-health-threshold=0 --max-body-size 1Ki --forward-to `+other.Listener.Addr().String())...)
	cmd.Args[0] = filepath.Join("bin", "daprd")
	cmd.Args = append(cmd.Args, "--components-path", resourcesFolder(t, componentYAML("own", "pubsub.in-memory")))
	cmd.Env = []string{} // With no home folder, a local broker could not start.
	s := startSidecar(t, cmd)

	s.Await(&s.Stdout, "flags=enable-profiling,metrics-port,placement-host-address")
	s.expectPublish("own", "t", "small", http.StatusNoContent)
	s.expectPublish("own", "t", strings.Repeat("x", 2000), http.StatusInternalServerError)
	s.expectPublish("pubsub", "t", "small", http.StatusNotFound)
	if _, answer := s.call("dapr-http", "GET", "/v1.0/state/store/key", ""); answer != "daprd got /v1.0/state/store/key" {
		t.Errorf("the state call got %q", answer)
	}
	if status, _ := s.call("dapr-public", "GET", "/v1.0/healthz/outbound", ""); status != http.StatusNoContent {
		t.Errorf("the public port answered %d", status)
	}
	s.dismiss()
}

func TestSidecarTakesItsTokenFromTheEnvironment(t *testing.T) {
	t.Parallel()
	cmd := sidecarCommand(t, "shop", "--resources-path", resourcesFolder(t, componentYAML("own", "pubsub.in-memory")))
	cmd.Env = append(cmd.Env, "DAPR_API_TOKEN=secret")
	startSidecar(t, cmd).expectPublish("own", "t", "x", http.StatusUnauthorized)
}

func TestSidecarSaysWhyItCannotStart(t *testing.T) {
	t.Parallel()
	stranger := httptest.NewServer(http.NotFoundHandler())
	defer stranger.Close()
	quick := resourcesFolder(t, strings.Replace(componentYAML("pubsub", "pubsub.tribus"), "spec:", "spec:\n  initTimeout: 1s", 1))
	for want, args := range map[string][]string{
		"set DAPR_API_TOKEN, or allow that with --insecure": {"--dapr-listen-addresses", "0.0.0.0"},
		"choose another port with --dapr-http-port":         {"--dapr-http-port", portOf(stranger.URL)},
		"cannot reach the Tribus broker":                    {"--broker", stranger.Listener.Addr().String(), "--resources-path", quick},
		"is not a Tribus data directory":                    {"--data", quick},
		"--mode kubernetes is not supported":                {"--mode", "kubernetes"},
	} {
		binarytest.Spawn(t, sidecarCommand(t, "shop", args...)).Wait().ExpectFailure(t, 1, want)
	}
	if entries, _ := os.ReadDir(quick); len(entries) != 1 {
		t.Errorf("a stranger's folder now holds %v", entries)
	}
}
