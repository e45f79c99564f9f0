package filter

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	// fixedToken is a keyword, in upper case, or a symbol.
	fixedToken
	nameToken
	numberToken
	stringToken
)

type token struct {
	kind tokenKind
	text string
	at   int
}

var keywords = strings.Fields("AND BETWEEN CONTAINS ENDSWITH FALSE IN IS NOT NULL OR STARTSWITH TRUE")

// tokenPattern has a group for each kind of token, in their order. What matches none is space or a comment.
var tokenPattern = regexp.MustCompile(`^(?:\s+|--[^\r\n]*|/\*(?s:.*?)\*/` +
	`|(<>|<=|>=|[-+=<>(),])` +
	`|([\pL_$][\pL\d_$]*)` +
	`|((?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?|\d+(?:[eE][-+]?\d+|[lL])?)` +
	`|('(?:[^']|'')*'))`)

// scan returns the tokens of an expression, the last of which is its end.
func scan(expression string) (tokens []token, err error) {
	for at := 0; at < len(expression); {
		match := tokenPattern.FindStringSubmatch(expression[at:])
		if match == nil {
			return nil, fmt.Errorf("at byte %d, %.16q is no name, number, closed string or operator", at+1, expression[at:])
		}
		if group := slices.Index(match[1:], match[0]); group >= 0 {
			t := token{fixedToken + tokenKind(group), match[0], at}
			if upper := strings.ToUpper(t.text); t.kind == nameToken && slices.Contains(keywords, upper) {
				t.kind, t.text = fixedToken, upper
			}
			tokens = append(tokens, t)
		}
		at += len(match[0])
	}
	return append(tokens, token{endToken, "", len(expression)}), nil
}
