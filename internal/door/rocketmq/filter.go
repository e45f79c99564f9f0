package rocketmq

import (
	"slices"
	"strings"

	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/message"
)

const maxFilterBytes = 4 << 10

// tagFilter is the sorted tags that a consumer wants, or nil for every message.
// Tags are compared as text, since clients disagree about their hash codes.
type tagFilter []string

func parseFilter(expressionType, expression string, classFilter bool) (tagFilter, error) {
	switch {
	case classFilter:
		return nil, refuse(remoting.SubscriptionParseFailed, "class filters are not supported")
	case expressionType != "" && expressionType != "TAG":
		return nil, refuse(remoting.SubscriptionParseFailed, "%.16s filters are not supported; filter by tag", expressionType)
	case len(expression) > maxFilterBytes:
		return nil, refuse(remoting.SubscriptionParseFailed, "a tag filter may be at most %d bytes long", maxFilterBytes)
	case expression == "*":
		return nil, nil
	}
	var tags tagFilter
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
	return slices.Clone(tags), nil
}

// matches looks at every TAGS header, since other doors allow more than one.
func (f tagFilter) matches(m *message.Message) bool {
	if f == nil {
		return true
	}
	for name, value := range m.Headers() {
		if string(name) == propertyTags && slices.Contains(f, string(value)) {
			return true
		}
	}
	return false
}
