//go:build interop

package dapr

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestASPNETExample(t *testing.T) {
	t.Parallel()
	p := platformUnderTest(t)
	files, err := filepath.Glob("../../examples/dapr-aspnet/resources/*.yaml")
	must(t, err)
	var documents []string
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		documents = append(documents, strings.ReplaceAll(string(text), "localhost:6379", "127.0.0.1:"+p.redisPort))
	}

	port := freePort(t)
	s := p.start(t, "alarm", "--app-port", port, resources(t, documents...))
	app := s.launch(t, port, []string{"dotnet", ".tools/aspnet/bin/Alarm/debug/Alarm.dll"})
	s.awaitSubscribed(t)
	for _, topic := range []string{"quickstarts/wakeup", "quickstarts/sleep"} {
		s.publish(t, topic, "application/json", `{"name": "Zoë"}`)
		s.publish(t, topic, "application/xml", `<person><name>R &amp; D</name></person>`)
	}
	s.publish(t, "quickstarts/sleep", "application/xml", `<person>`)
	expectLines(t, app, "", []string{
		"Good morning, Zoë (application/json on quickstarts/wakeup)",
		"Good morning, R & D (application/xml on quickstarts/wakeup)",
		"Good night, Zoë (application/json on quickstarts/sleep)",
		"Good night, R & D (application/xml on quickstarts/sleep)",
		"Dropped a message on quickstarts/sleep: it has no name",
	})

	// The YAML subscription is scoped to the one app id.
	other := p.start(t, "other", "--app-port", port, resources(t, documents...))
	other.awaitSubscribed(t)
	if got := other.call(t, "GET /v1.0/metadata", "").body; !strings.Contains(got, "quickstarts/wakeup") || strings.Contains(got, "quickstarts/sleep") {
		t.Errorf("an app out of scope should have only its own subscription: %s", got)
	}
}
