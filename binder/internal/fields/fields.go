// Package fields stores the fields of a message as headers, where the other
// clients of a broker can read and set them.
package fields

import (
	"iter"
	"strconv"
	"strings"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/internal/message"
)

// Key names the header that holds [binder.Message.Key].
const Key = "partitionKey"

const expires = "Tribus-Expires" // Unix milliseconds

// Headers yields the names and values of m's fields, and then of its headers. A
// field that is set displaces any header of its name.
func Headers(m *binder.Message) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		fields := [...]binder.Header{{Name: message.ContentType, Value: m.ContentType}, {Name: Key, Value: m.Key}, {Name: expires}}
		if !m.Expires.IsZero() {
			fields[2].Value = strconv.FormatInt(m.Expires.UnixMilli(), 10)
		}
		for _, f := range fields {
			if f.Value != "" && !yield(f.Name, f.Value) {
				return
			}
		}
		for _, h := range m.Headers {
			displaced := false
			for _, f := range fields {
				displaced = displaced || f.Value != "" && strings.EqualFold(f.Name, h.Name)
			}
			if !displaced && !yield(h.Name, h.Value) {
				return
			}
		}
	}
}

// Add gives m a stored header, as the field that it stands for if there is one.
func Add[T string | []byte](m *binder.Message, name, value T) {
	switch value := string(value); {
	case m.ContentType == "" && strings.EqualFold(string(name), message.ContentType):
		m.ContentType = value
	case m.Key == "" && string(name) == Key:
		m.Key = value
	case string(name) == expires:
		if millis, err := strconv.ParseInt(value, 10, 64); err == nil {
			m.Expires = time.UnixMilli(millis)
		}
	default:
		m.Headers = append(m.Headers, binder.Header{Name: string(name), Value: value})
	}
}
