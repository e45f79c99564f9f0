package envelope

import (
	"strings"
	"time"
	"unicode/utf8"
)

// An object is a JSON object being appended to buf.
type object struct {
	buf      []byte
	nonEmpty bool
}

func openObject(dst []byte) object { return object{buf: append(dst, '{')} }

func (o *object) close() []byte { return append(o.buf, '}') }

func (o *object) separate() {
	if o.nonEmpty {
		o.buf = append(o.buf, ',')
	}
	o.nonEmpty = true
}

// name starts a member. The name must need no escaping.
func (o *object) name(name string) {
	o.separate()
	o.buf = append(append(append(o.buf, '"'), name...), '"', ':')
}

func (o *object) copy(m member) {
	o.separate()
	o.buf = append(o.buf, m.text...)
}

func (o *object) text(name, value string) {
	if !utf8.ValidString(value) {
		value = strings.ToValidUTF8(value, string(utf8.RuneError))
	}
	o.name(name)
	o.buf = appendString(o.buf, value)
}

func (o *object) optionalText(name, value string) {
	if value != "" {
		o.text(name, value)
	}
}

// time writes t in UTC, unless it is zero.
func (o *object) time(name string, t time.Time, layout string) {
	if t.IsZero() {
		return
	}
	o.name(name)
	o.buf = append(t.UTC().AppendFormat(append(o.buf, '"'), layout), '"')
}

// appendString appends text, which must be valid UTF-8, as a JSON string.
func appendString[T string | []byte](dst []byte, text T) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	plainFrom := 0
	for i := range len(text) {
		c := text[i]
		if !endsPlainText[c] {
			continue
		}
		dst = append(dst, text[plainFrom:i]...)
		plainFrom = i + 1
		switch c {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, `\n`...)
		case '\r':
			dst = append(dst, `\r`...)
		case '\t':
			dst = append(dst, `\t`...)
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xf])
		}
	}
	return append(append(dst, text[plainFrom:]...), '"')
}
