package remoting

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const maxJSONDepth = 16

// decodeJSON reads a JSON header. Unknown keys are skipped, and a field's
// value may be a bare number or boolean, as some clients send.
func (c *Command) decodeJSON(b []byte) error {
	s := jsonScanner{buf: b}
	hasCode := false
	for more := s.open('{', '}'); more; more = s.next('}') {
		switch string(s.key()) {
		case "code":
			c.Code, hasCode = Code(s.int32()), true
		case "opaque":
			c.Opaque = s.int32()
		case "flag":
			c.Flag = s.int32()
		case "language":
			c.Language = s.scalar()
		case "version":
			// It is only ever shown, so no spelling of it is worth a refusal.
			version, _ := parseInt(s.scalar())
			c.Version = int32(version)
		case "remark":
			c.Remark = s.scalar()
		case "extFields":
			if err := c.decodeJSONFields(&s); err != nil {
				return err
			}
		default:
			s.skip(maxJSONDepth)
		}
	}
	if s.peek(); s.failed || s.pos < len(b) {
		return fmt.Errorf("%w header: invalid JSON", ErrMalformed)
	}
	if !hasCode {
		return fmt.Errorf("%w header: no code", ErrMalformed)
	}
	return nil
}

func (c *Command) decodeJSONFields(s *jsonScanner) error {
	if s.peek() == 'n' {
		s.scalar()
		return nil
	}
	for more := s.open('{', '}'); more; more = s.next('}') {
		if err := c.addField(s.key(), s.scalar()); err != nil {
			return err
		}
	}
	return nil
}

// jsonScanner walks JSON text. Failing moves it to the end, where every loop
// stops, so a caller checks just once.
type jsonScanner struct {
	buf    []byte
	pos    int
	failed bool
}

func (s *jsonScanner) fail() { s.pos, s.failed = len(s.buf), true }

// peek skips white space and returns the next byte, or 0 at the end.
func (s *jsonScanner) peek() byte {
	for ; s.pos < len(s.buf); s.pos++ {
		if b := s.buf[s.pos]; b != ' ' && b != '\n' && b != '\r' && b != '\t' {
			return b
		}
	}
	return 0
}

func (s *jsonScanner) accept(b byte) bool {
	if s.peek() != b {
		return false
	}
	s.pos++
	return true
}

func (s *jsonScanner) expect(b byte) {
	if !s.accept(b) {
		s.fail()
	}
}

// open enters an object or array and reports whether it has a first element.
func (s *jsonScanner) open(opener, closer byte) bool {
	s.expect(opener)
	return !s.failed && !s.accept(closer)
}

// next reports whether another element follows.
func (s *jsonScanner) next(closer byte) bool {
	if s.accept(',') {
		return true
	}
	s.expect(closer)
	return false
}

func (s *jsonScanner) key() []byte {
	key := s.string()
	s.expect(':')
	return key
}

func (s *jsonScanner) skip(depth int) {
	switch b := s.peek(); {
	case depth == 0:
		s.fail()
	case b == '{':
		for more := s.open('{', '}'); more; more = s.next('}') {
			s.key()
			s.skip(depth - 1)
		}
	case b == '[':
		for more := s.open('[', ']'); more; more = s.next(']') {
			s.skip(depth - 1)
		}
	default:
		s.scalar()
	}
}

func (s *jsonScanner) int32() int32 {
	n, ok := parseInt(s.scalar())
	if !ok || n != int64(int32(n)) {
		s.fail()
	}
	return int32(n)
}

// scalar returns the text of a string, number or boolean, and nil for null.
func (s *jsonScanner) scalar() []byte {
	if s.peek() == '"' {
		return s.string()
	}
	start := s.pos
	for s.pos < len(s.buf) && inBareWord(s.buf[s.pos]) {
		s.pos++
	}
	word := s.buf[start:s.pos:s.pos]
	switch {
	case string(word) == "null":
		return nil
	case string(word) == "true", string(word) == "false":
	case len(word) == 0, word[0] != '-' && !isDigit(word[0]):
		s.fail()
	}
	return word
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func inBareWord(b byte) bool {
	return isDigit(b) || 'a' <= b && b <= 'z' || b == '-' || b == '+' || b == '.' || b == 'E'
}

// string reads a string and undoes its escapes in place, which is safe
// because no escape is shorter than what it stands for.
func (s *jsonScanner) string() []byte {
	s.expect('"')
	start := s.pos
	for i, b := range s.buf[start:] {
		switch end := start + i; b {
		case '"':
			s.pos = end + 1
			return s.buf[start:end:end]
		case '\\':
			s.pos = end
			return s.escapedString(s.buf[start:end])
		}
	}
	s.fail()
	return nil
}

// escapedString finishes a string, of which out has been read.
func (s *jsonScanner) escapedString(out []byte) []byte {
	for s.pos < len(s.buf) {
		b := s.buf[s.pos]
		s.pos++
		switch b {
		case '"':
			return out[:len(out):len(out)]
		case '\\':
			r := s.escape()
			if s.failed {
				return nil
			}
			out = utf8.AppendRune(out, r)
		default:
			out = append(out, b)
		}
	}
	s.fail()
	return nil
}

// escape reads what follows a backslash.
func (s *jsonScanner) escape() rune {
	const letters, meanings = `"\/bfnrt`, "\"\\/\b\f\n\r\t"
	if s.pos < len(s.buf) {
		if i := strings.IndexByte(letters, s.buf[s.pos]); i >= 0 {
			s.pos++
			return rune(meanings[i])
		}
	}
	r, ok := codeUnit(s.buf[s.pos:])
	if !ok {
		s.fail()
		return 0
	}
	s.pos += len("u0000")
	if rest, escaped := bytes.CutPrefix(s.buf[s.pos:], []byte{'\\'}); escaped && utf16.IsSurrogate(r) {
		low, _ := codeUnit(rest)
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			s.pos += len(`\u0000`)
			return pair
		}
	}
	return r
}

// codeUnit reads the "uXXXX" that starts b.
func codeUnit(b []byte) (rune, bool) {
	if len(b) < len("u0000") || b[0] != 'u' {
		return 0, false
	}
	var unit [2]byte
	_, err := hex.Decode(unit[:], b[1:5])
	return rune(unit[0])<<8 | rune(unit[1]), err == nil
}

func parseInt(b []byte) (int64, bool) {
	if len(b) == 0 || len(b) > len("-9223372036854775808") {
		return 0, false
	}
	n, err := strconv.ParseInt(string(b), 10, 64)
	return n, err == nil
}

func appendJSONString[T text](dst []byte, s T) []byte {
	dst = append(dst, '"')
	for i := range len(s) {
		switch b := s[i]; {
		case b == '"', b == '\\':
			dst = append(dst, '\\', b)
		case b < ' ':
			dst = hex.AppendEncode(append(dst, `\u00`...), []byte{b})
		default:
			dst = append(dst, b)
		}
	}
	return append(dst, '"')
}
