package wire

import "strconv"

const crlf = "\r\n"

// Frames that never vary. They must not be changed.
var (
	PingFrame = []byte("PING\r\n")
	PongFrame = []byte("PONG\r\n")
	OKFrame   = []byte("+OK\r\n")
)

// AppendMessageHead appends a MSG frame up to its body, or an HMSG frame if
// there is a header. The body and a CRLF complete it.
func AppendMessageHead(dst, subject []byte, sid string, reply, header []byte, bodySize int) []byte {
	if len(header) > 0 {
		dst = append(dst, 'H')
	}
	dst = append(dst, "MSG "...)
	dst = append(append(dst, subject...), ' ')
	dst = append(append(dst, sid...), ' ')
	if len(reply) > 0 {
		dst = append(append(dst, reply...), ' ')
	}
	if len(header) == 0 {
		return append(appendCount(dst, bodySize), crlf...)
	}
	dst = append(appendCount(dst, len(header)), ' ')
	dst = append(appendCount(dst, len(header)+bodySize), crlf...)
	return append(dst, header...)
}

// appendCount spells out the common sizes, for which strconv costs as much as
// the rest of the line.
func appendCount(dst []byte, count int) []byte {
	switch n := uint(count); {
	case n < 10:
		return append(dst, '0'+byte(n))
	case n < 100:
		return append(dst, '0'+byte(n/10), '0'+byte(n%10))
	case n < 1000:
		return append(dst, '0'+byte(n/100), '0'+byte(n/10%10), '0'+byte(n%10))
	}
	return strconv.AppendInt(dst, int64(count), 10)
}

// Field is one line of a header block.
type Field struct{ Name, Value string }

// AppendStatus appends a whole header block that opens with a status, such as
// "NATS/1.0 404 No Messages". text may be empty. A line break in any of the
// strings becomes a space.
func AppendStatus(dst []byte, code int, text string, fields ...Field) []byte {
	dst = appendCount(append(dst, "NATS/1.0 "...), code)
	if text != "" {
		dst = appendOneLine(append(dst, ' '), text)
	}
	for _, f := range fields {
		dst = appendOneLine(append(dst, crlf...), f.Name)
		dst = appendOneLine(append(dst, ": "...), f.Value)
	}
	return append(dst, crlf+crlf...)
}

// NoResponders returns the header block that answers a request which nobody took.
func NoResponders(subject []byte) []byte {
	const code = 503
	return AppendStatus(nil, code, "", Field{Name: "Nats-Subject", Value: string(subject)})
}

func appendOneLine(dst []byte, text string) []byte {
	for _, c := range []byte(text) {
		if c == '\r' || c == '\n' {
			c = ' '
		}
		dst = append(dst, c)
	}
	return dst
}
