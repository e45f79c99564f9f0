package resource

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// shop is the app that the tests load for.
func shop(env map[string]string) App {
	return App{ID: "shop", LookupEnv: func(name string) (string, bool) {
		value, ok := env[name]
		return value, ok
	}}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// load reads text as the one file of a folder, r.yaml.
func load(t *testing.T, app App, text string) (*Set, error) {
	t.Helper()
	return Load(app, filepath.Dir(write(t, t.TempDir(), "r.yaml", text)))
}

func mustLoad(t *testing.T, app App, text string) *Set {
	t.Helper()
	set, err := load(t, app, text)
	must(t, err)
	return set
}

func sample(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile("testdata/shop.yaml")
	must(t, err)
	return strings.ReplaceAll(string(text), "\r", "")
}

// The documents below have their spec on line 4, and whatever rest holds after it.

func component(name, spec, rest string) string {
	return "apiVersion: dapr.io/v1alpha1\nkind: Component\nmetadata: {name: " + name + "}\nspec: " + spec + "\n" + rest + "\n---\n"
}

func subscription(version, spec, rest string) string {
	return "apiVersion: dapr.io/" + version + "\nkind: Subscription\nmetadata: {name: s}\nspec: " + spec + "\n" + rest + "\n---\n"
}

func resiliency(spec string) string {
	return "apiVersion: dapr.io/v1alpha1\nkind: Resiliency\nmetadata: {name: r}\nspec: " + spec + "\n---\n"
}

// withEntries is a pub/sub component with the given spec.metadata.
func withEntries(entries, rest string) string {
	return component("p", "{type: pubsub.redis, metadata: ["+entries+"]}", rest)
}

var positions = regexp.MustCompile(`,"At":\{"File":"[^"]*","Line":\d+,"Field":"[^"]*"\}`)

// expectSame compares two values but for their positions.
func expectSame(t *testing.T, got, want any) {
	t.Helper()
	show := func(value any) string {
		text, err := json.Marshal(value)
		must(t, err)
		return positions.ReplaceAllString(string(text), "")
	}
	if show(got) != show(want) {
		t.Errorf("got  %s\nwant %s", show(got), show(want))
	}
}
