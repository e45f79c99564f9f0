// Package filter decides which messages a RocketMQ subscription wants.
package filter

import (
	"fmt"
	"slices"
	"strings"

	"example.com/tribus/internal/message"
)

const (
	// maxExpressionBytes has room for the longest tag.
	maxExpressionBytes = 32 << 10
	typeSQL            = "SQL92"
	propertyTags       = "TAGS"
)

// A Filter selects messages by their properties. A nil one selects all. It is safe for concurrent use.
type Filter struct {
	// tags are compared as text, since clients disagree about their hash codes.
	tags []string
	// condition is nil for a tag filter.
	condition evaluator
	spelling  string
}

// Parse returns the filter that an expression of a type stands for. No type means TAG.
func Parse(expressionType, expression string) (*Filter, error) {
	switch {
	case len(expression) > maxExpressionBytes:
		return nil, fmt.Errorf("a filter may be at most %d bytes long", maxExpressionBytes)
	case expressionType == typeSQL:
		f, err := parseSQL(expression)
		if err != nil {
			return nil, fmt.Errorf("the SQL92 filter %.64q is invalid: %w", expression, err)
		}
		return f, nil
	case expressionType != "" && expressionType != "TAG":
		return nil, fmt.Errorf("%.16q filters are not supported: use TAG or SQL92", expressionType)
	case expression == "*":
		return nil, nil
	}
	var tags []string
	for tag := range strings.SplitSeq(expression, "||") {
		// Java trims every control character too, and Go only spaces. Keeping
		// both spellings is safe, since clients filter again.
		tags = append(tags, strings.Trim(tag, " "), strings.TrimFunc(tag, func(r rune) bool { return r <= ' ' }))
	}
	slices.Sort(tags)
	tags = slices.DeleteFunc(slices.Compact(tags), func(tag string) bool { return tag == "" })
	if len(tags) == 0 {
		return nil, nil
	}
	return &Filter{tags: slices.Clone(tags), spelling: strings.Join(tags, " || ")}, nil
}

// String is the same for two filters that differ only in how they were spelled.
func (f *Filter) String() string {
	if f == nil {
		return "*"
	}
	return f.spelling
}

// Matches reports whether the filter selects a message. A tag filter looks at every TAGS header, since
// other doors allow more than one.
func (f *Filter) Matches(m *message.Message) bool {
	if f == nil {
		return true
	}
	if f.condition != nil {
		return f.condition(m).kind == isTrue
	}
	for name, value := range m.Headers() {
		if string(name) == propertyTags && slices.Contains(f.tags, string(value)) {
			return true
		}
	}
	return false
}
