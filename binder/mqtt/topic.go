package mqtt

import (
	"fmt"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"
)

// isPlainText reports whether a name is one over which no broker hangs up.
func isPlainText(name string) bool {
	return len(name) <= math.MaxUint16 && utf8.ValidString(name) && !strings.ContainsFunc(name, func(c rune) bool {
		return unicode.IsControl(c) || unicode.Is(unicode.Noncharacter_Code_Point, c)
	})
}

func checkTopic(topic string) error {
	if !isPlainText(topic) || strings.ContainsAny(topic, "+#") || unshared(topic) != topic {
		return fmt.Errorf("%.100q cannot be published to in MQTT", topic)
	}
	return nil
}

func checkFilter(filter string) error {
	pattern := unshared(filter)
	valid := isPlainText(filter) && pattern != "" && !strings.ContainsAny(strings.TrimSuffix(filter, pattern), "+#")
	for rest, more := pattern, true; more; {
		var level string
		level, rest, more = strings.Cut(rest, "/")
		valid = valid && (level == "+" || level == "#" && !more || !strings.ContainsAny(level, "+#"))
	}
	if !valid {
		return fmt.Errorf("%.100q is not an MQTT topic filter", filter)
	}
	return nil
}

// unshared returns a filter without the prefix that makes its subscription shared.
func unshared(filter string) string {
	if rest, ok := strings.CutPrefix(filter, "$share/"); ok {
		_, pattern, _ := strings.Cut(rest, "/")
		return pattern
	}
	return strings.TrimPrefix(filter, "$queue/")
}

// matches reports whether a subscription to filter is sent what is published to topic.
func matches(filter, topic string) bool {
	pattern := unshared(filter)
	if strings.HasPrefix(topic, "$") && !strings.HasPrefix(pattern, "$") {
		return false
	}
	for pattern != "#" {
		want, restOfPattern, morePattern := strings.Cut(pattern, "/")
		level, restOfTopic, moreTopic := strings.Cut(topic, "/")
		if want != "+" && want != level {
			return false
		}
		if !morePattern || !moreTopic {
			return !moreTopic && (!morePattern || restOfPattern == "#")
		}
		pattern, topic = restOfPattern, restOfTopic
	}
	return true
}
