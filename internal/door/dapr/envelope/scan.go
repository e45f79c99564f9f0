package envelope

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"
)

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

// eachMember visits the top level of text as it checks it, and reports whether it is one JSON object in UTF-8.
func eachMember(text []byte, visit func(member)) bool {
	rest, ok := skipByte(skipSpace(text), '{')
	if ok = ok && utf8.Valid(text); ok {
		rest, ok = skipItems(rest, '}', maxDepth-1, visit)
	}
	return ok && len(skipSpace(rest)) == 0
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
