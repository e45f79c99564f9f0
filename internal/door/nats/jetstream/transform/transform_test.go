package transform_test

import (
	"testing"

	"example.com/tribus/internal/door/nats/jetstream/transform"
	"example.com/tribus/internal/subject"
)

// FuzzApply checks that no mapping makes text that would break a protocol line.
func FuzzApply(f *testing.F) {
	f.Add("a.*.>", "b.$1.{{partition(3,1)}}.>", "a.b.c")
	f.Add("*", "{{split(1,-)}}", "--")
	f.Add("*", "{{ sliceFromRight(1, 2) }}.{{random(-1)}}", "abcde")
	f.Add("*", "$0.{{wildcard(-1)}}", "a")
	f.Add("", "", "a")
	f.Add("*", "{{left(1,1)}}", "*a")
	f.Fuzz(func(t *testing.T, source, destination, name string) {
		mapping, err := transform.New(source, destination)
		if err != nil || !subject.IsLiteral(name) {
			return
		}
		if got, ok := mapping.Apply(nil, []byte(name)); ok != (len(got) > 0) || ok && !subject.IsLiteralBytes(got) {
			t.Fatalf("%q became %q, %v", name, got, ok)
		}
	})
}
