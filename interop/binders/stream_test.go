//go:build interop

package binders

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"example.com/tribus/internal/binarytest"
)

const examplePath = "../../examples/any-broker"

// runExample runs the one application, with the file that it has for the broker.
func runExample(t *testing.T, b broker) {
	if b.Prepare != nil {
		b.Prepare(t, []string{"orders", "invoices", "refused"})
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*binarytest.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, tool(t, "any-broker"), exampleConfig(t, b))
	cmd.Stderr = t.Output()
	output, err := cmd.Output()
	if got := strings.Join(slices.Sorted(strings.Lines(string(output))), ""); err != nil || got != "o1 costs 500\no2 was refused\no3 costs 990\n" {
		t.Errorf("it printed %q, %v", got, err)
	}
}

// exampleConfig returns a copy of that file with the server's address and credentials.
func exampleConfig(t *testing.T, b broker) string {
	text, err := os.ReadFile(examplePath + "/brokers/" + strings.TrimPrefix(b.Type, "pubsub.") + ".yaml")
	must(t, err)
	var config map[string]map[string]any
	must(t, yaml.Unmarshal(text, &config))
	metadata := config["binder"]["metadata"].(map[string]any)
	for key, value := range metadata {
		if text, _ := value.(string); strings.Contains(text, "${") && b.Metadata[key] == "" {
			t.Fatalf("the example's %s would not lead to this server", key)
		}
	}
	for key, value := range b.Metadata {
		metadata[key] = value
	}
	text, err = yaml.Marshal(config)
	must(t, err)
	return writeFile(t, t.TempDir(), "app.yaml", string(text))
}
