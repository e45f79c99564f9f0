// Package transform renames subjects by NATS's mapping language, as in
// "orders.*.>" to "eu.{{partition(4,1)}}.$1.>".
package transform

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/tribus/internal/subject"
)

// ErrBadSubject refuses a source or a destination that is no pattern, or whose wildcards do not agree.
var ErrBadSubject = errors.New("invalid subject")

// Transform maps the subjects that match a pattern. It is safe for concurrent use.
type Transform struct {
	source string
	// steps each give one or more tokens of the destination.
	steps []step
}

// step appends its part of the destination. tokens are those of the whole subject.
type step func(dst, whole []byte, tokens [][]byte) []byte

// New compiles a mapping. An empty source matches everything, and an empty destination changes nothing.
func New(source, destination string) (*Transform, error) {
	t := &Transform{source: cmp.Or(source, subject.AnyTail)}
	if destination == "" {
		return t, nil
	}
	from, to := strings.Split(t.source, "."), strings.Split(destination, ".")
	if err := checkDestination(to); err != nil {
		return nil, err
	}
	tail := slices.Index(from, subject.AnyTail)
	if !subject.ValidPattern(t.source) || slices.Contains(to, subject.AnyToken) || (tail >= 0) != slices.Contains(to, subject.AnyTail) {
		return nil, ErrBadSubject
	}
	var wildcards []int
	for i, token := range from {
		if token == subject.AnyToken {
			wildcards = append(wildcards, i)
		}
	}
	for _, token := range to {
		s, err := compile(token, wildcards, tail)
		if err != nil {
			return nil, err
		}
		t.steps = append(t.steps, s)
	}
	return t, nil
}

func checkDestination(tokens []string) error {
	// Each may repeat a token of the subject, so this bounds how much a subject can grow.
	const maxTokens = 256
	if len(tokens) > maxTokens {
		return fault(fmt.Sprintf("more than %d tokens are not supported", maxTokens), "")
	}
	for i, token := range tokens {
		switch name, _, isCall := parseCall(token); {
		case token == "" || i > 0 && tokens[i-1] == subject.AnyTail:
			return fault("invalid transform", token)
		case isCall && functions[name] == nil:
			return fault("unknown function", token)
		case !isCall && !subject.ValidPattern(token):
			return errors.New("invalid mapping destination: invalid transform")
		}
	}
	return nil
}

func fault(what, token string) error {
	if token == "" {
		return fmt.Errorf("invalid mapping destination: %s", what)
	}
	return fmt.Errorf("invalid mapping destination: %s in %s", what, token)
}

// Apply appends what a subject becomes, and reports whether it matches the source. If it does not, or
// if the result would not be a literal subject, nothing is appended.
func (t *Transform) Apply(dst, name []byte) ([]byte, bool) {
	if !subject.Matches(t.source, name) {
		return dst, false
	}
	if t.steps == nil {
		return append(dst, name...), true
	}
	start, tokens := len(dst), bytes.Split(name, []byte{'.'})
	for i, s := range t.steps {
		if i > 0 {
			dst = append(dst, '.')
		}
		dst = s(dst, name, tokens)
	}
	if !subject.IsLiteralBytes(dst[start:]) {
		return dst[:start], false
	}
	return dst, true
}
