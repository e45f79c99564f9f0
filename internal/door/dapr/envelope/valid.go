package envelope

import "bytes"

// maxDepth is encoding/json's bound on nesting.
const maxDepth = 10_000

// isJSON is json.Valid without its function call for each byte.
func isJSON(text []byte) bool {
	rest, ok := skipValue(text, maxDepth)
	return ok && len(skipSpace(rest)) == 0
}

// Each skip function returns what follows the thing that text starts with.

func skipSpace(text []byte) []byte {
	for len(text) > 0 && (text[0] == ' ' || text[0] == '\n' || text[0] == '\r' || text[0] == '\t') {
		text = text[1:]
	}
	return text
}

func skipByte(text []byte, c byte) ([]byte, bool) {
	if len(text) > 0 && text[0] == c {
		return text[1:], true
	}
	return text, false
}

func skipValue(text []byte, depth int) ([]byte, bool) {
	if text = skipSpace(text); len(text) == 0 {
		return nil, false
	}
	switch text[0] {
	case '"':
		return skipString(text)
	case '{':
		return skipItems(text[1:], '}', depth-1, nil)
	case '[':
		return skipItems(text[1:], ']', depth-1, nil)
	case 't':
		return bytes.CutPrefix(text, []byte("true"))
	case 'f':
		return bytes.CutPrefix(text, []byte("false"))
	case 'n':
		return bytes.CutPrefix(text, []byte("null"))
	}
	return skipNumber(text)
}

// skipItems skips the rest of an object or array that has been opened. An object's members go to visit, unless that is nil.
func skipItems(text []byte, closer byte, depth int, visit func(member)) ([]byte, bool) {
	text, isEmpty := skipByte(skipSpace(text), closer)
	if isEmpty || depth < 0 {
		return text, depth >= 0
	}
	for ok := true; ok; text, ok = skipByte(skipSpace(text), ',') {
		start, name := skipSpace(text), []byte(nil)
		if closer == '}' {
			if text, ok = skipString(start); !ok {
				return nil, false
			}
			name = before(start, text)
			if text, ok = skipByte(skipSpace(text), ':'); !ok {
				return nil, false
			}
		}
		value := skipSpace(text)
		if text, ok = skipValue(value, depth); !ok {
			return nil, false
		}
		if visit != nil {
			visit(member{name: Unquote(name), value: before(value, text), text: before(start, text)})
		}
	}
	return skipByte(text, closer)
}

// endsPlainText marks the bytes that a string cannot hold as they are.
var endsPlainText = func() (table [256]bool) {
	for c := range ' ' {
		table[c] = true
	}
	table['"'], table['\\'] = true, true
	return table
}()

func skipString(text []byte) ([]byte, bool) {
	text, ok := skipByte(text, '"')
	for i := 0; ok && i < len(text); i++ {
		switch c := text[i]; {
		case !endsPlainText[c]:
		case c == '"':
			return text[i+1:], true
		case c != '\\' || i+1 == len(text):
			ok = false
		case text[i+1] == 'u':
			ok = i+6 <= len(text) && len(bytes.TrimLeft(text[i+2:i+6], "0123456789abcdefABCDEF")) == 0
		default:
			i++
			ok = bytes.IndexByte([]byte(`"\/bfnrt`), text[i]) >= 0
		}
	}
	return nil, false
}

func skipNumber(text []byte) ([]byte, bool) {
	text, _ = skipByte(text, '-')
	text, ok := skipByte(text, '0')
	if !ok {
		text, ok = skipDigits(text)
	}
	if fraction, has := skipByte(text, '.'); ok && has {
		text, ok = skipDigits(fraction)
	}
	if ok && len(text) > 0 && (text[0] == 'e' || text[0] == 'E') {
		if text = text[1:]; len(text) > 0 && (text[0] == '+' || text[0] == '-') {
			text = text[1:]
		}
		return skipDigits(text)
	}
	return text, ok
}

func skipDigits(text []byte) ([]byte, bool) {
	n := 0
	for n < len(text) && '0' <= text[n] && text[n] <= '9' {
		n++
	}
	return text[n:], n > 0
}
