package embedded

import (
	"strconv"
	"strings"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/internal/message"
)

// The fields of a message are stored as headers, where other doors can read and
// set them.
const (
	keyHeader     = "partitionKey"
	expiresHeader = "Tribus-Expires" // Unix milliseconds
)

// appendHeaders appends m's fields and headers in the Pairs dialect. A field
// that is set displaces any header of its name.
func appendHeaders(dst []byte, m *binder.Message) []byte {
	fields := [...]binder.Header{{Name: message.ContentType, Value: m.ContentType}, {Name: keyHeader, Value: m.Key}, {Name: expiresHeader}}
	if !m.Expires.IsZero() {
		fields[2].Value = strconv.FormatInt(m.Expires.UnixMilli(), 10)
	}
	for _, f := range fields {
		if f.Value != "" {
			dst = message.AppendPair(dst, f.Name, f.Value)
		}
	}
	for _, h := range m.Headers {
		displaced := false
		for _, f := range fields {
			displaced = displaced || f.Value != "" && strings.EqualFold(f.Name, h.Name)
		}
		if !displaced {
			dst = message.AppendPair(dst, h.Name, h.Value)
		}
	}
	return dst
}

// readHeaders sets the fields and headers of m, which must have none, from a
// message of any door.
func readHeaders(m *binder.Message, stored *message.Message) {
	for rawName, rawValue := range stored.Headers() {
		switch value := string(rawValue); {
		case m.ContentType == "" && strings.EqualFold(string(rawName), message.ContentType):
			m.ContentType = value
		case m.Key == "" && string(rawName) == keyHeader:
			m.Key = value
		case string(rawName) == expiresHeader:
			if millis, err := strconv.ParseInt(value, 10, 64); err == nil {
				m.Expires = time.UnixMilli(millis)
			}
		default:
			m.Headers = append(m.Headers, binder.Header{Name: string(rawName), Value: value})
		}
	}
}
