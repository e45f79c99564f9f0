package subject

import "strings"

// LiteralPrefix returns the text that every subject matching a valid pattern
// starts with. For a pattern without wildcards, that is the pattern.
func LiteralPrefix(pattern string) string {
	length := 0
	for token := range strings.SplitSeq(pattern, ".") {
		if token == AnyToken || token == AnyTail {
			return pattern[:length]
		}
		length += len(token) + 1
	}
	return pattern
}
