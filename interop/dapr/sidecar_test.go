//go:build interop

package dapr

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"example.com/tribus/internal/binarytest"
)

// A sidecar is a running "tribus sidecar" or daprd.
type sidecar struct {
	*binarytest.Process
	appID, httpPort, grpcPort string
}

var client = &http.Client{Timeout: binarytest.Patience}

// start runs a sidecar, and waits until it takes publishes.
func (p platform) start(t testing.TB, appID string, args ...string) *sidecar {
	s := &sidecar{appID: appID, httpPort: freePort(t), grpcPort: freePort(t)}
	own := []string{
		"--app-id", appID, "--config", "testdata/configuration.yaml",
		"--dapr-listen-addresses", "127.0.0.1", "--dapr-http-port", s.httpPort, "--dapr-grpc-port", s.grpcPort,
	}
	cmd := p.sidecar(t, slices.Concat(own, args)...)
	cmd.Env = append(cmd.Env, p.env...)
	s.Process = binarytest.Spawn(t, cmd)
	s.awaitHealth(t, "/v1.0/healthz/outbound")
	return s
}

// awaitSubscribed waits until the sidecar has subscribed for its app.
func (s *sidecar) awaitSubscribed(t testing.TB) { s.awaitHealth(t, "/v1.0/healthz") }

func (s *sidecar) awaitHealth(t testing.TB, path string) {
	binarytest.Eventually(t, s.appID+"'s sidecar passes "+path, func() bool {
		s.ExpectRunning()
		response, err := client.Get("http://127.0.0.1:" + s.httpPort + path)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusNoContent
	})
}

// A reply is the answer to an HTTP request.
type reply struct {
	status int
	header http.Header
	body   string
}

// call sends a request, such as "GET /v1.0/metadata". The headers are names and
// values in turn, and one with an empty value is left out.
func (s *sidecar) call(t testing.TB, line, body string, headers ...string) reply {
	t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, "http://127.0.0.1:"+s.httpPort+path, strings.NewReader(body))
	must(t, err)
	for header := range slices.Chunk(headers, 2) {
		if header[1] != "" {
			request.Header.Set(header[0], header[1])
		}
	}
	response, err := client.Do(request)
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return reply{response.StatusCode, response.Header, string(text)}
}

// publish sends a message that must be taken to a topic of the component "pubsub".
func (s *sidecar) publish(t testing.TB, topic, contentType, body string) {
	t.Helper()
	if got := s.call(t, "POST /v1.0/publish/pubsub/"+topic, body, "Content-Type", contentType); got.status != http.StatusNoContent {
		t.Fatalf("publish to %s: %d %s", topic, got.status, got.body)
	}
}

// launch starts the sidecar's app, with the variables that "dapr run" would set.
func (s *sidecar) launch(t testing.TB, appPort string, command []string) *binarytest.Process {
	cmd := exec.Command(command[0], command[1:]...)
	// A DAPR_GRPC_ENDPOINT of the user's would lead the SDK to another sidecar.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "DAPR_") || strings.HasPrefix(v, "APP_")
	})
	cmd.Env = append(cmd.Env, "APP_ID="+s.appID, "APP_PORT="+appPort, "DAPR_HTTP_PORT="+s.httpPort, "DAPR_GRPC_PORT="+s.grpcPort, "PYTHONUTF8=1")
	return binarytest.Spawn(t, cmd)
}

// expectLines waits for as many lines with the prefix as are wanted, and compares
// them in any order.
func expectLines(t testing.TB, app *binarytest.Process, prefix string, want []string) {
	t.Helper()
	var got []string
	binarytest.Eventually(t, "the app has handled every message", func() bool {
		app.ExpectRunning()
		got = got[:0]
		for line := range strings.Lines(app.Stdout.String()) {
			if strings.HasPrefix(line, prefix) && strings.HasSuffix(line, "\n") {
				got = append(got, strings.TrimSpace(line[len(prefix):]))
			}
		}
		return len(got) >= len(want)
	})
	expectSame(t, got, want)
}

// expectSame compares lists in any order.
func expectSame(t testing.TB, got, want []string) {
	t.Helper()
	got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
