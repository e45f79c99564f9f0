package api

import (
	"strings"

	"example.com/tribus/internal/message"
	"example.com/tribus/internal/subject"
)

// ValidName reports whether a stream or consumer can have a name, whatever its length.
func ValidName(name string) bool {
	for i := range len(name) {
		if unspellable(name[i]) {
			return false
		}
	}
	return name != ""
}

func unspellable(c byte) bool {
	return c <= ' ' || c == 0x7F || c == '.' || c == '*' || c == '>' || c == '/' || c == '\\'
}

// StreamName returns the name under which JetStream shows a topic. Each byte that it cannot spell
// becomes %XX, so "orders.eu" is "orders%2Eeu". A "%" stays unless it would then read as an escape,
// and becomes "%25" if it would. So every valid stream name stands for exactly one topic name.
func StreamName(topic string) string {
	var name []byte
	for i := range len(topic) {
		_, ambiguous := escapeAt(topic[i:])
		name = message.AppendEscaped(name, []byte{topic[i]}, func(c byte) bool { return ambiguous || unspellable(c) })
	}
	return string(name)
}

// TopicName is the inverse of StreamName.
func TopicName(stream string) string {
	if !strings.Contains(stream, "%") {
		return stream
	}
	var name []byte
	for len(stream) > 0 {
		if c, ok := escapeAt(stream); ok {
			name, stream = append(name, c), stream[len("%XX"):]
		} else {
			name, stream = append(name, stream[0]), stream[1:]
		}
	}
	return string(name)
}

// escapeAt returns the byte for which the first three of text stand, if text begins with "%", any
// number of "25", and the code of an unspellable byte.
func escapeAt(text string) (c byte, ok bool) {
	const digits = "0123456789ABCDEF"
	code, ok := strings.CutPrefix(text, "%")
	if !ok {
		return 0, false
	}
	for strings.HasPrefix(code, "25") {
		code, c = code[2:], '%'
	}
	if len(code) < 2 {
		return 0, false
	}
	high, low := strings.IndexByte(digits, code[0]), strings.IndexByte(digits, code[1])
	if c == 0 {
		c = byte(high<<4 | low)
	}
	return c, high >= 0 && low >= 0 && unspellable(byte(high<<4|low))
}

// AppendSubject appends a stored message's subject as it can go into a protocol line. Another door's
// subject that NATS cannot carry is spelled as the name of its stream would be.
func AppendSubject(dst []byte, m *message.Message) []byte {
	if m.Dialect == message.NATS || subject.IsLiteralBytes(m.Subject) {
		return append(dst, m.Subject...)
	}
	return append(dst, StreamName(string(m.Subject))...)
}

// MaySendTo reports whether the server may send a client's data to a subject of that client's choosing.
// Its own subjects are ruled out, or the data would be taken for a request or an ack.
func MaySendTo(name string) bool {
	return subject.IsLiteral(name) && !strings.HasPrefix(name, "$JS.") && !strings.HasPrefix(name, "_R_.") && !strings.HasPrefix(name, "_GR_.")
}
