//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/tribus/internal/binarytest"
)

func TestRunEndsWithItsApp(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	components := filepath.Join(root, ".dapr", "components")
	must(t, os.MkdirAll(components, 0o700))
	saveResources(t, components, componentYAML("pubsub", "pubsub.in-memory")+componentYAML("statestore", "state.redis"))

	outcome := run(t, "its input", append([]string{"run", "-a", "shop", "--runtime-path", root, "--"}, appCommand("fails")...)...)
	outcome.ExpectFailure(t, 7, "== APP == no end of line\n")
	expectInOrder(t, outcome.Stdout, `Started Dapr with app id "shop"`, "pubsub (pubsub.in-memory) is backed by this sidecar's memory",
		"statestore (state.redis) is skipped", "== APP == shop read its input\n")

	run(t, "", "run", "--runtime-path", root, "--", "./no-such-app").ExpectFailure(t, 1, `start app "e2e"`)
	run(t, "", "run", "-f", root, "-p", "3000").ExpectFailure(t, 1, "--app-port cannot go with a run file")
}

func TestRunFileStopsInOrder(t *testing.T) {
	t.Parallel()
	handling, release := make(chan struct{}, 1), make(chan struct{})
	hold := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		handling <- struct{}{}
		select {
		case <-release:
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(hold.Close)
	spare := httptest.NewServer(nil)
	spare.Close()

	dir := t.TempDir()
	list := func(command []string) []byte {
		text, err := json.Marshal(command)
		must(t, err)
		return text
	}
	must(t, os.WriteFile(filepath.Join(dir, "dapr.yaml"), fmt.Appendf(nil, `version: 1
common:
  resourcesPath: %s
  env: {GREETING: hello, HOLD: %q}
apps:
  - {appID: shop, appDirPath: ., appPort: %s, command: %s}
  - {appID: till, appDirPath: ., command: %s, appLogDestination: fileAndConsole}
  - {appID: idle, appDirPath: ., command: %s}
`, resourcesFolder(t, componentYAML("bus", "pubsub.redis")), hold.URL, portOf(spare.URL),
		list(appCommand("wraps", "subscribes", "bus")), list(appCommand("publishes", "bus")), list(appCommand("subscribes", "bus"))), 0o600))

	p := spawn(t, "run", "-f", dir, "--replace-brokers", "--data", localData(t), "--dapr-graceful-shutdown-seconds", "60")
	receive(t, "the delivery", handling)
	p.Await(&p.Stdout, "Exited App successfully: till")
	p.Await(&p.Stdout, "== APP - idle == serving")
	must(t, p.Cmd.Process.Signal(os.Interrupt))
	p.Await(&p.Stdout, "Exited App successfully: idle")
	close(release)

	outcome := p.Wait()
	if outcome.Status != 0 || outcome.Stderr != "" {
		t.Errorf("status %d and stderr %q", outcome.Status, outcome.Stderr)
	}
	expectInOrder(t, outcome.Stdout, "bus (pubsub.redis) is backed by the local Tribus broker", "== APP - till == published hello 204\n",
		"== APP - shop == handled hello <nil>\n", "== APP - shop == asked to stop\n", "== APP - shop == published bye 204\n", "Exited App successfully: shop")
	logs, _ := filepath.Glob(filepath.Join(dir, ".dapr", "logs", "till_app_*.log"))
	if text, err := os.ReadFile(strings.Join(logs, "")); string(text) != "published hello 204\n" {
		t.Errorf("the log file holds %q: %v", text, err)
	}
}

func TestSecondInterruptKillsTheApp(t *testing.T) {
	t.Parallel()
	resources := resourcesFolder(t, componentYAML("own", "pubsub.in-memory"))
	p := spawn(t, append([]string{"run", "-a", "shop", "--resources-path", resources, "--"}, appCommand("wraps", "stays")...)...)
	p.Await(&p.Stdout, "== APP == staying")
	must(t, p.Cmd.Process.Signal(syscall.SIGTERM))
	p.Await(&p.Stdout, "== APP == asked to stop")
	binarytest.Eventually(t, "the app is killed", func() bool {
		_ = p.Cmd.Process.Signal(os.Interrupt) // It may have ended.
		return strings.Contains(p.Stdout.String(), `Killed app "shop"`)
	})
	p.Wait()
}

func TestAppsEndWhenRunIsKilled(t *testing.T) {
	t.Parallel()
	started, ended := make(chan struct{}), make(chan struct{})
	held := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		close(started)
		select {
		case <-r.Context().Done():
			close(ended)
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(held.Close)
	resources := resourcesFolder(t, componentYAML("own", "pubsub.in-memory"))
	p := spawn(t, append([]string{"run", "-a", "shop", "--resources-path", resources, "--"}, appCommand("wraps", "holds", held.URL)...)...)
	receive(t, "the app's start", started)
	p.Kill()
	receive(t, "the app's end", ended)
}

func TestRunWaitsForAnAppWhoseOutputIsRedirected(t *testing.T) {
	t.Parallel()
	slow := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		time.Sleep(300 * time.Millisecond) // The app's work. The test passes however long it takes.
	}))
	t.Cleanup(slow.Close)
	log := filepath.Join(t.TempDir(), "app.log")
	logged := func(text string) bool {
		content, _ := os.ReadFile(log)
		return strings.Contains(string(content), text)
	}
	resources := resourcesFolder(t, componentYAML("own", "pubsub.in-memory"))
	p := spawn(t, append([]string{"run", "-a", "shop", "--resources-path", resources, "--", "sh", "-c", `exec >"$0" 2>&1; "$@"; exit`, log},
		appCommand("lingers", slow.URL, "own")...)...)
	binarytest.Eventually(t, "the app has started", func() bool { return logged("lingering") })
	must(t, p.Cmd.Process.Signal(os.Interrupt))
	if outcome := p.Wait(); !logged("published bye 204") {
		t.Errorf("run ended before its app: %+v", outcome)
	}
}

func expectInOrder(t *testing.T, output string, parts ...string) {
	t.Helper()
	rest := output
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is missing or out of order in:\n%s", part, output)
		}
	}
}
