//go:build interop

package dapr

import (
	"maps"
	"os"
	"slices"
	"testing"
)

// A subscriber is a program, and what its SDK can ask for.
type subscriber struct {
	command  []string
	protocol string // of the app; empty for a stream

	noRules, noRaw, noDeadLetters bool
}

func TestSDKs(t *testing.T) {
	publishers := map[string][]string{
		"go":              goProgram("publish"),
		"javascript-http": node("publish", "http"),
		"javascript-grpc": node("publish", "grpc"),
		"python":          python("publish"),
		"java":            java(t, "Publisher"),
	}
	subscribers := map[string]subscriber{
		"go-http":         {command: goProgram("http"), protocol: "http"},
		"go-grpc":         {command: goProgram("grpc"), protocol: "grpc"},
		"go-stream":       {command: goProgram("stream"), noRules: true},
		"javascript-http": {command: node("subscribe", "http"), protocol: "http"},
		"javascript-grpc": {command: node("subscribe", "grpc"), protocol: "grpc"},
		"python-http":     {command: python("subscribe", "http"), protocol: "http", noRules: true},
		"python-grpc":     {command: python("subscribe", "grpc"), protocol: "grpc"},
		"python-stream":   {command: python("subscribe", "stream"), noRules: true},
		"java-http":       {command: java(t, "HttpSubscriber"), protocol: "http"},
		"java-grpc":       {command: java(t, "GrpcSubscriber"), protocol: "grpc"},
		"java-stream":     {command: java(t, "StreamSubscriber"), noRules: true, noRaw: true, noDeadLetters: true},
	}

	p := platformUnderTest(t)
	flags := []string{resources(t, p.component("pubsub")), "--resources-path=testdata/retries"}
	published := t.Run("publish", func(t *testing.T) {
		for name, command := range publishers {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				if outcome := p.start(t, name, flags...).launch(t, "0", command).Wait(); outcome.Status != 0 {
					t.Errorf("exit status %d", outcome.Status)
				}
			})
		}
	})
	if !published {
		return
	}

	for name, s := range subscribers {
		t.Run("subscribe-"+name, func(t *testing.T) {
			t.Parallel()
			if *upstream && name == "javascript-grpc" {
				t.Skip("daprd 1.18 cannot deliver a batch to this SDK's gRPC server")
			}
			port, args := freePort(t), flags
			if s.protocol != "" {
				args = slices.Concat(flags, []string{"--app-port", port, "--app-protocol", s.protocol})
			}
			var want []string
			for from := range maps.Keys(publishers) {
				want = append(want, s.handles(from)...)
			}
			expectLines(t, p.start(t, name, args...).launch(t, port, s.command), "handled ", want)
		})
	}
}

// handles lists what the subscriber reports of one publisher's messages.
func (s subscriber) handles(from string) []string {
	lines := []string{"notes " + from + " grüßt <&>"}
	add := func(handler string, answers ...string) {
		for _, answer := range answers {
			lines = append(lines, handler+" "+from+" "+answer)
		}
	}
	add("orders", "success", "retry", "retry", "drop")
	add("batches", "success", "retry", "retry", "drop")
	if s.noRules {
		add("orders", "success")
	} else {
		add("urgent", "success")
	}
	if !s.noRaw {
		add("raw", "success")
	}
	if !s.noDeadLetters {
		add("dead", "drop", "drop")
	}
	return lines
}

func goProgram(role string) []string { return []string{".tools/bin/go-sdk", role} }

func node(script, protocol string) []string {
	return []string{"node", "--enable-source-maps", "javascript/dist/" + script + ".js", protocol}
}

func python(script string, args ...string) []string {
	return append([]string{".tools/venv/bin/python", "python/" + script + ".py"}, args...)
}

func java(t testing.TB, class string) []string {
	libraries, err := os.ReadFile("java/target/classpath")
	if err != nil {
		t.Fatalf(`run "make" in this folder: %v`, err)
	}
	return []string{
		"java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", "-Dstdout.encoding=UTF-8",
		"-classpath", "java/target/classes:" + string(libraries), "tribus.interop." + class,
	}
}
