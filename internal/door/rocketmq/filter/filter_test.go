package filter

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"example.com/tribus/internal/message"
)

func messageWith(pairs ...string) *message.Message {
	m := &message.Message{Dialect: message.Pairs}
	for i := 0; i < len(pairs); i += 2 {
		m.Header = message.AppendPair(m.Header, pairs[i], pairs[i+1])
	}
	return m
}

var sample = messageWith("TAGS", "paid", "n", "10", "price", "10.5", "id", "9007199254740993", "on", "True", "who", "O'Hara", "城市", "杭州")

func mustParse(t *testing.T, expressionType, expression string) *Filter {
	t.Helper()
	f, err := Parse(expressionType, expression)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestTags(t *testing.T) {
	for expression, want := range map[string]bool{"*": true, "": true, " || ": true, "a|| paid\t": true, "Paid": false, "a || *": false} {
		if got := mustParse(t, "TAG", expression).Matches(sample); got != want {
			t.Errorf("%q: got %v", expression, got)
		}
	}
}

// A case is true, false, or neither, which its negation tells from false.
func TestSQL(t *testing.T) {
	for want, expressions := range map[string][]string{
		"true": {
			"TRUE", "n = 10", "n = 10L", "n = 1e1", "n = '10'", "n <> 11", "n >= 10 and n <= 10", "n > -3", "n > - -3", "n > +.5", "9 < n",
			"price > 10", "price > n", "n < 10.5", "id > 9007199254740992", "id < 99999999999999999999",
			"n BETWEEN 10 AND 11", "n not between 11 and 12", "TAGS IN ('a', 'paid')", "TAGS NOT IN ('a')",
			"x IS NULL", "n IS NOT NULL", "on = TRUE", "TRUE = on", "who = FALSE", "who = 'O''Hara'", "城市 = '杭州'",
			"who CONTAINS 'Ha'", "who STARTSWITH 'O'", "who ENDSWITH 'a'", "who NOT CONTAINS 'z'",
			"x = 1 OR n = 10", "n = 10 OR who > 1", "TRUE OR FALSE AND FALSE", "NOT n = 11", "(x = 1) IS NULL",
			"n = 10 -- ten\n /* and */ AND TRUE",
		},
		"false": {
			"FALSE", "n = '10.0'", "n > 10", "id = 9007199254740992", "n IS NULL", "tags IS NOT NULL", "TAGS IN ('a')", "on", "n = x",
			"x CONTAINS 'a'", "x NOT CONTAINS 'a'", "who CONTAINS ''", "x = 1 AND n = 11", "(TRUE OR FALSE) AND FALSE",
		},
		"neither": {
			"x = 1", "x <> 1", "x > 1", "x IN ('a')", "x NOT IN ('a')", "x BETWEEN 1 AND 2", "x", "x = 1 OR n = 11", "x = 1 AND n = 10",
			"who > 1", "who = 1", "who > 1 OR n = 10",
		},
	} {
		for _, expression := range expressions {
			plain, negated := mustParse(t, "SQL92", expression).Matches(sample), mustParse(t, "SQL92", "NOT ("+expression+")").Matches(sample)
			if plain != (want == "true") || negated != (want == "false") {
				t.Errorf("%s: matches %v, and %v when negated; want %s", expression, plain, negated, want)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for expression, want := range map[string]string{
		"":                  "byte 1, expected a property",
		"*":                 `byte 1, "*" is no name`,
		"a >":               "byte 4, expected a property",
		"a != 1":            `"!= 1"`,
		"a = 'open":         "closed string",
		"a = 1 b":           "byte 7, expected AND",
		"(a = 1":            "expected )",
		"1":                 "a condition",
		"a = 1 AND 'b'":     "a condition",
		"a > 'b'":           "have an order",
		"a = NULL":          "IS NULL",
		"a IS 1":            "expected NULL",
		"a IN (1)":          "a string",
		"'a' IN ('a')":      "a property on its left",
		"a NOT 1":           "expected BETWEEN",
		"a BETWEEN 2 AND 1": "lower bound",
		"a > -b":            "only a number",
		"a > 1e999":         "too large",

		strings.Repeat("(", 30_000):             "deeper than 32",
		strings.Repeat("NOT ", 33) + "a":        "deeper than 32",
		"a > " + strings.Repeat("+", 33) + "1":  "deeper than 32",
		strings.Repeat("a OR ", maxTerms) + "a": "512 terms",
		"a" + strings.Repeat(" IS NULL", 512):   "512 terms",
		strings.Repeat(" ", 32769):              "32768 bytes",
	} {
		if f, err := Parse("SQL92", expression); f != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want an error with %q", expression, err, want)
		}
	}
	if _, err := Parse("REGEX", "a"); err == nil || !strings.Contains(err.Error(), "REGEX") {
		t.Errorf("another type: got %v", err)
	}
}

func TestSpellingDoesNotCount(t *testing.T) {
	if a, b := mustParse(t, "SQL92", "a>1 and b is null"), mustParse(t, "SQL92", " a > 1 AND b IS NULL"); a.String() != b.String() {
		t.Errorf("%v differs from %v", a, b)
	}
}

func TestMatchingAllocatesNothing(t *testing.T) {
	f := mustParse(t, "SQL92", "price > 10 AND n BETWEEN 1 AND 20 AND TAGS IN ('paid') AND on = TRUE AND who > 1")
	if allocations := testing.AllocsPerRun(100, func() { f.Matches(sample) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

// randomCondition returns an expression and its truth in Kleene's logic, as -1, 0 or 1.
func randomCondition(r *rand.Rand, properties map[string]int, depth int) (string, int) {
	if depth > 0 {
		a, x := randomCondition(r, properties, r.IntN(depth))
		b, y := randomCondition(r, properties, depth-1)
		choice := r.IntN(3)
		return []string{"(" + a + " AND " + b + ")", "(" + a + " or " + b + ")", "NOT " + b}[choice], []int{min(x, y), max(x, y), -y}[choice]
	}
	name, k := string(rune('a'+r.IntN(4))), r.IntN(7)-3
	n, present := properties[name]
	forms := []struct {
		format string
		holds  bool
	}{
		{"= %d", n == k}, {"<> %d", n != k}, {"< %d", n < k}, {"<= %d.0", n <= k}, {"> %d", n > k}, {">= %dL", n >= k},
		{"BETWEEN %d AND 3", n >= k}, {"NOT BETWEEN -3 AND %d", n > k}, {"IN ('%d', 'z')", n == k}, {"NOT IN ('%d')", n != k},
	}
	form, truth := forms[r.IntN(len(forms))], 0
	if present {
		truth = map[bool]int{false: -1, true: 1}[form.holds]
	}
	return name + " " + fmt.Sprintf(form.format, k), truth
}

func TestRandomConditionsFollowThreeValuedLogic(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 92))
	for range 2000 {
		properties := map[string]int{}
		var pairs []string
		for _, name := range []string{"a", "b", "c", "d"} {
			if r.IntN(4) > 0 {
				properties[name] = r.IntN(7) - 3
				pairs = append(pairs, name, fmt.Sprint(properties[name]))
			}
		}
		expression, truth := randomCondition(r, properties, r.IntN(6))
		if got := mustParse(t, "SQL92", expression).Matches(messageWith(pairs...)); got != (truth == 1) {
			t.Fatalf("%s with %v: got %v", expression, properties, got)
		}
	}
}

func FuzzSQL(f *testing.F) {
	f.Add("(n between -1 and 2e3 or who not in ('a', 'b''')) and not x is null -- c", "1.5")
	f.Add("x = TRUE <> (x startswith 'a')", "abc")
	f.Fuzz(func(t *testing.T, expression, x string) {
		parsed, err := Parse("SQL92", expression)
		if err != nil || len(parsed.String()) > maxExpressionBytes {
			return
		}
		again := mustParse(t, "SQL92", strings.TrimPrefix(parsed.String(), "SQL92:"))
		if m := messageWith("x", x, "n", "1"); again.String() != parsed.String() || again.Matches(m) != parsed.Matches(m) {
			t.Errorf("%v changed when it was read again", parsed)
		}
	})
}
