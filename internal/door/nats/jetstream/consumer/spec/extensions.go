package spec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/tribus/internal/subject"
)

// Tribus's own settings travel in a consumer's metadata, where stock clients can put them.
const (
	extensionPrefix = "tribus."
	// DeadLetterKey names the topic that gets the messages which a consumer gives up on.
	DeadLetterKey = extensionPrefix + "dead_letter_topic"
	orderByKey    = extensionPrefix + "order_by"

	orderBySubject      = "subject"
	orderByHeaderPrefix = "header:"
)

func (c *Config) checkExtensions() error {
	for _, key := range slices.Sorted(maps.Keys(c.Metadata)) {
		if fault := c.extensionFault(key, c.Metadata[key]); fault != "" {
			return ErrRefused.With(fmt.Sprintf("metadata key %q %s", key, fault))
		}
	}
	return nil
}

func (c *Config) extensionFault(key, value string) string {
	switch {
	case key == DeadLetterKey:
		if !subject.IsLiteral(value) || value[0] == '$' {
			return `needs a subject without wildcards that does not begin with "$"`
		}
		if !c.AckPolicy.answersEach() {
			return `needs ack_policy "explicit" or "all"`
		}
	case key == orderByKey:
		name, byHeader := strings.CutPrefix(value, orderByHeaderPrefix)
		if value != orderBySubject && (!byHeader || name == "" || strings.ContainsAny(name, ": \t\r\n")) {
			return `must be "subject" or "header:NAME"`
		}
		if c.AckPolicy != AckExplicit {
			return `needs ack_policy "explicit"`
		}
	case strings.HasPrefix(key, extensionPrefix):
		return fmt.Sprintf("is unknown: there are %q and %q", DeadLetterKey, orderByKey)
	}
	return ""
}
