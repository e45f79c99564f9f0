package subject_test

import (
	"testing"

	"example.com/tribus/internal/subject"
)

func TestCovers(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"a", "a"}: true, {"*", "a"}: true, {">", "a.>"}: true, {"a.>", "a.*.c"}: true, {"a.*", "a.*"}: true,
		{"a", "*"}: false, {"a.*", "a.>"}: false, {"a.>", "a"}: false, {"a.*", "*.b"}: false, {"a", "a.b"}: false,
	} {
		if got := subject.Covers(pair[0], pair[1]); got != want {
			t.Errorf("Covers(%q, %q) = %v", pair[0], pair[1], got)
		}
	}
}
