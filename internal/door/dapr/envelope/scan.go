package envelope

import (
	"bytes"
	"encoding/json"
	"iter"
	"unicode/utf8"
)

func isJSON(text []byte) bool { return json.Valid(text) }

func isObject(text []byte) bool {
	return bytes.HasPrefix(trimSpace(text), []byte("{")) && utf8.Valid(text) && isJSON(text)
}

func trimSpace(text []byte) []byte { return bytes.Trim(text, " \t\r\n") }

// A member is one name and value of a JSON object.
type member struct {
	name  []byte // with its escapes resolved
	value []byte // as written
	text  []byte // name and value, as written
}

// members walks the top level of object, which must have passed isObject.
func members(object []byte) iter.Seq[member] {
	return func(yield func(member) bool) {
		rest := object
		for {
			// Between members there is only punctuation and space.
			start := bytes.IndexByte(rest, '"')
			if start < 0 {
				return
			}
			rest = rest[start:]
			nameEnd := stringEnd(rest, 0)
			valueStart := nameEnd + bytes.IndexByte(rest[nameEnd:], ':') + 1
			end := valueEnd(rest, valueStart)

			m := member{name: rest[1 : nameEnd-1], value: trimSpace(rest[valueStart:end]), text: trimSpace(rest[:end])}
			if bytes.IndexByte(m.name, '\\') >= 0 {
				m.name = Unquote(rest[:nameEnd])
			}
			if !yield(m) {
				return
			}
			rest = rest[end:]
		}
	}
}

// stringEnd returns the position just past the string that opens at text[start].
func stringEnd(text []byte, start int) int {
	for i := start + 1; ; i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
}

// valueEnd returns the position of the comma or brace that follows the member's
// value at text[start].
func valueEnd(text []byte, start int) int {
	depth := 0
	for i := start; ; i++ {
		switch text[i] {
		case '"':
			i = stringEnd(text, i) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth < 0 {
				return i
			}
		case ',':
			if depth == 0 {
				return i
			}
		}
	}
}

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
