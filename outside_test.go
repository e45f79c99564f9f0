package tribus_test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"example.com/tribus/stream"
)

var codeBlock = regexp.MustCompile("(?ms)^```(go|yaml)\r?\n(.*?)^```")

// fragmentImports are those that the manual's fragments take for granted.
var fragmentImports = []string{
	"context", "database/sql", "encoding/xml", "errors", "log", "log/slog", "net", "net/http", "testing", "testing/synctest", "time",
	"example.com/tribus", "example.com/tribus/stream", "github.com/nats-io/nats.go",
}

func withImports(fragment string) string {
	file := "package main\n"
	for _, pkg := range fragmentImports {
		if regexp.MustCompile(`[^\w."]` + strings.TrimSuffix(path.Base(pkg), ".go") + `\.[A-Z]`).MatchString(fragment) {
			file += fmt.Sprintf("import %q\n", pkg)
		}
	}
	return file + fragment
}

// The manual's Go is one program, with its tests and its app.yaml. A module of its own
// can import no internal package, so this also shows that the public ones are enough.
func TestManualBuildsAndPassesInAnotherModule(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds a module")
	}
	checkout, err := os.Getwd()
	must(t, err)
	read := func(name string) string {
		text, err := os.ReadFile(name)
		must(t, err)
		return string(text)
	}
	// With the same requirements, the module cache has all that it needs.
	files := map[string]string{
		"go.sum": read("go.sum"),
		"go.mod": strings.Replace(read("go.mod"), "module example.com/tribus", "module example.com/shop", 1) +
			fmt.Sprintf("require example.com/tribus v0.0.0\nreplace example.com/tribus => %q\n", checkout),
	}
	for _, page := range []string{"stream", "embedding"} {
		for i, block := range codeBlock.FindAllStringSubmatch(read("docs/"+page+".md"), -1) {
			switch name, code := fmt.Sprint(page, i), block[2]; {
			case block[1] == "yaml":
				_, err := stream.Parse(name, []byte(code))
				must(t, err)
				files["app.yaml"] = cmp.Or(files["app.yaml"], code)
			case strings.HasPrefix(code, "package "):
				files[name+".go"] = code
			default:
				files[name+"_test.go"] = withImports(code)
			}
		}
	}
	dir := t.TempDir()
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	cmd := exec.CommandContext(t.Context(), "go", "test", "-v", "-vet=off", "-ldflags=-s", ".")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off")
	if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS") {
		t.Fatalf("%v\n%s", err, output)
	}
}
