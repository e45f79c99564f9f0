package subject_test

import (
	"slices"
	"testing"

	"example.com/tribus/internal/subject"
)

func TestMatches(t *testing.T) {
	for _, c := range []struct {
		pattern, subject string
		want             bool
	}{
		{"a", "a", true},
		{"a", "A", false},
		{"a", "a.b", false},
		{"a.b", "a", false},
		{"a.*", "a.b", true},
		{"a.*", "a", false},
		{"a.*", "a.", false},
		{"a.*", "a.b.c", false},
		{"a.*", "a.*", true},
		{"a.b", "a.*", false},
		{"a.>", "a", false},
		{"a.>", "a.b.c", true},
		{"a.>", "a.b..c", false},
		{">", "", false},
		{"a*", "ab", false},
		{"a>", "a>", true},
	} {
		if got := subject.Matches(c.pattern, []byte(c.subject)); got != c.want {
			t.Errorf("Matches(%q, %q) = %v", c.pattern, c.subject, got)
		}
	}
}

func TestValidPatternAndIsLiteral(t *testing.T) {
	for want, patterns := range map[[2]bool][]string{
		{true, true}:   {"a", "a.b", "a*.>b", "**", "$JS.ü/x"},
		{true, false}:  {"*", ">", "a.*.b", "*.>"},
		{false, false}: {"", ".", "a.", ".a", "a..b", ">.a", "a.>.>", "a b", "a\tb", "a\r\n", "a\x00", "a\x7f"},
	} {
		for _, p := range patterns {
			if got := [2]bool{subject.ValidPattern(p), subject.IsLiteral(p)}; got != want {
				t.Errorf("%q: valid, literal = %v, want %v", p, got, want)
			}
		}
	}
}

func TestOverlapMeansACommonSubject(t *testing.T) {
	patterns := slices.DeleteFunc(spell(3, "a", "b", "*", ">"), func(p string) bool { return !subject.ValidPattern(p) })
	subjects := spell(4, "a", "b")
	for _, a := range patterns {
		for _, b := range patterns {
			want := slices.ContainsFunc(subjects, func(s string) bool {
				return subject.Matches(a, []byte(s)) && subject.Matches(b, []byte(s))
			})
			if got := subject.Overlap(a, b); got != want {
				t.Errorf("Overlap(%q, %q) = %v", a, b, got)
			}
		}
	}
}

// spell lists every sequence of up to depth tokens.
func spell(depth int, tokens ...string) []string {
	all := slices.Clone(tokens)
	if depth > 1 {
		for _, rest := range spell(depth-1, tokens...) {
			for _, token := range tokens {
				all = append(all, token+"."+rest)
			}
		}
	}
	return all
}
