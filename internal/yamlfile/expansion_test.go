package yamlfile

import (
	"fmt"
	"strings"
	"testing"
)

func TestAliasesCannotMultiplyAFile(t *testing.T) {
	doubling := "a0: &a0 [x]\n"
	for i := range 80 {
		doubling += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	wide := "a: &a {" + strings.Repeat("k: v, ", 3000) + "}\n"
	for name, c := range map[string]struct{ text, want string }{
		"a wide mapping":   {wide + "b: [" + strings.Repeat("*a, ", 3000) + "]", "f.yaml:2: aliases"},
		"a long text":      {"a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + strings.Repeat("*a, ", 3000) + "]", "f.yaml:2: aliases"},
		"doubling":         {doubling, "aliases"},
		"a loop":           {"a: &a [*a]", "f.yaml:1: aliases"},
		"across documents": {wide + strings.Repeat("--- *a\n", 3000), "aliases"},
		"ordinary sharing": {"a: &a {x: 1, y: [2, 3]}\nb: [" + strings.Repeat("{<<: *a}, ", 3000) + "]", "<nil>"},
		"no alias":         {"[" + strings.Repeat("a,", 100_000) + "]", "<nil>"},
	} {
		if _, err := Parse("f.yaml", []byte(c.text)); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestLongKeyIsNotCopiedForEachField(t *testing.T) {
	documents, err := Parse("f.yaml", []byte("? "+strings.Repeat("é", 50_000)+"\n: {a: 1}"))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := documents[0].Members()[0].Field("a").At().Field, strings.Repeat("é", 100)+".a"; got != want {
		t.Errorf("the field's path has %d bytes", len(got))
	}
}
