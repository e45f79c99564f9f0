// Package subject is the grammar of NATS subjects.
//
// A subject is a list of non-empty tokens joined by dots. In a pattern, the
// token "*" stands for any one token, and a final ">" for one or more. Inside
// a longer token both are ordinary characters.
package subject

import (
	"bytes"
	"strings"
)

// The wildcard tokens.
const (
	AnyToken = "*"
	AnyTail  = ">"
)

// Matches reports whether a message published to subject reaches a valid
// pattern. Wildcards in subject are ordinary tokens, and a subject with an
// empty token matches nothing.
func Matches(pattern string, subject []byte) bool {
	for {
		want, patternRest, patternGoesOn := strings.Cut(pattern, ".")
		if want == AnyTail {
			return !HasEmptyToken(subject)
		}
		token, subjectRest, subjectGoesOn := bytes.Cut(subject, []byte{'.'})
		if len(token) == 0 || want != AnyToken && want != string(token) {
			return false
		}
		if !patternGoesOn || !subjectGoesOn {
			return patternGoesOn == subjectGoesOn
		}
		pattern, subject = patternRest, subjectRest
	}
}

// HasEmptyToken reports whether subject is empty, or has a dot at either end
// or next to another.
func HasEmptyToken(subject []byte) bool {
	previous := byte('.')
	for _, c := range subject {
		if c == '.' && previous == '.' {
			return true
		}
		previous = c
	}
	return previous == '.'
}

// Overlap reports whether some subject matches both of two valid patterns.
func Overlap(a, b string) bool {
	for {
		aToken, aRest, aGoesOn := strings.Cut(a, ".")
		bToken, bRest, bGoesOn := strings.Cut(b, ".")
		if aToken == AnyTail || bToken == AnyTail {
			return true
		}
		if aToken != bToken && aToken != AnyToken && bToken != AnyToken {
			return false
		}
		if !aGoesOn || !bGoesOn {
			return aGoesOn == bGoesOn
		}
		a, b = aRest, bRest
	}
}

// Covers reports whether every subject that matches narrow matches wide too.
func Covers(wide, narrow string) bool {
	for {
		wideToken, wideRest, wideGoesOn := strings.Cut(wide, ".")
		narrowToken, narrowRest, narrowGoesOn := strings.Cut(narrow, ".")
		if wideToken == AnyTail {
			return true
		}
		if narrowToken == AnyTail || wideToken != narrowToken && wideToken != AnyToken {
			return false
		}
		if !wideGoesOn || !narrowGoesOn {
			return wideGoesOn == narrowGoesOn
		}
		wide, narrow = wideRest, narrowRest
	}
}

// ValidPattern reports whether pattern can be subscribed to: it has no empty
// token, no space or control character, and nothing after ">".
func ValidPattern(pattern string) bool {
	valid, _ := classify(pattern)
	return valid
}

// IsLiteral reports whether s is a valid pattern without wildcards. Such text
// is safe to put in a protocol line.
func IsLiteral(s string) bool {
	valid, wild := classify(s)
	return valid && !wild
}

// IsLiteralBytes is IsLiteral without a copy.
func IsLiteralBytes(s []byte) bool {
	valid, wild := classify(s)
	return valid && !wild
}

func classify[T string | []byte](pattern T) (valid, wild bool) {
	const del = 0x7f
	start := 0
	for i := 0; i <= len(pattern); i++ {
		if i < len(pattern) && pattern[i] != '.' {
			if pattern[i] <= ' ' || pattern[i] == del {
				return false, false
			}
			continue
		}
		token := string(pattern[start:min(i, start+2)]) // enough to tell a wildcard
		if token == "" || token == AnyTail && i < len(pattern) {
			return false, false
		}
		wild = wild || token == AnyTail || token == AnyToken
		start = i + 1
	}
	return true, wild
}
