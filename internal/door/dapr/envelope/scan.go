package envelope

import (
	"bytes"
	"encoding/json"
	"iter"
	"unicode/utf8"
)

func isObject(text []byte) bool {
	return bytes.HasPrefix(skipSpace(text), []byte("{")) && utf8.Valid(text) && isJSON(text)
}

func trimSpace(text []byte) []byte { return bytes.Trim(text, " \t\r\n") }

// IsLongerArray reports whether text starts a JSON array of more than n values.
func IsLongerArray(text []byte, n int) bool {
	if bytes.Count(text, []byte(",")) < n {
		return false
	}
	text, ok := skipByte(skipSpace(text), '[')
	for ; ok && n > 0; n-- {
		if text, ok = skipValue(text, maxDepth); ok {
			text, ok = skipByte(skipSpace(text), ',')
		}
	}
	return ok
}

// A member is one name and value of a JSON object.
type member struct {
	name  []byte // with its escapes resolved
	value []byte // as written
	text  []byte // name and value, as written
}

// members walks the top level of object, which must have passed isObject.
func members(object []byte) iter.Seq[member] {
	return func(yield func(member) bool) {
		// Each turn starts at the brace or comma before a member.
		for rest := skipSpace(object); rest[0] != '}'; rest = skipSpace(rest) {
			start := skipSpace(rest[1:])
			afterName, ok := skipString(start)
			if !ok {
				return // The object is empty.
			}
			value := skipSpace(skipSpace(afterName)[1:])
			rest, _ = skipValue(value, maxDepth)
			if !yield(member{name: Unquote(before(start, afterName)), value: before(value, rest), text: before(start, rest)}) {
				return
			}
		}
	}
}

// before returns the part of text that comes before its suffix.
func before(text, suffix []byte) []byte { return text[:len(text)-len(suffix)] }

// unquote returns the text of a JSON string, or "" for any other value.
func unquote(value []byte) string {
	if !isText(value) {
		return ""
	}
	return string(Unquote(value))
}

// Unquote returns the text of a valid JSON string. It may be part of value.
func Unquote(value []byte) []byte {
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	var text string
	_ = json.Unmarshal(value, &text) // already known to be valid
	return []byte(text)
}
