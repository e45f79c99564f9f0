// Package envelope reads and writes CloudEvents 1.0 in the JSON form that Dapr
// uses.
//
// Invariants:
//  1. What is written is valid JSON in valid UTF-8, whatever was given.
//  2. Data is never damaged: bytes that a JSON string cannot hold go to
//     data_base64, and an envelope made here never has both data fields.
//  3. JSON is checked but not decoded, so digits and the order of keys survive.
package envelope

import (
	"cmp"
	"errors"
	"strings"
	"time"
	"unicode/utf8"
)

// The media types that Dapr gives a meaning.
const (
	CloudEvent = "application/cloudevents+json"
	JSON       = "application/json"
	Binary     = "application/octet-stream"
	Text       = "text/plain"
)

const (
	defaultSource = "Dapr"
	defaultType   = "com.dapr.event.sent"
	specVersion   = "1.0"

	// Cutting an expiration to whole seconds would drop messages early.
	expirationLayout = "2006-01-02T15:04:05.999Z07:00"
)

// ErrNotObject is why a caller's own CloudEvent is refused.
var ErrNotObject = errors.New("a CloudEvent must be one JSON object in UTF-8")

// Attributes are the fields of an envelope other than its data.
type Attributes struct {
	ID          string
	Source      string // "Dapr" if empty
	Type        string // "com.dapr.event.sent" if empty
	Subject     string
	Topic       string
	Pubsub      string
	ContentType string // of the data; text/plain if empty
	Trace
	Time       time.Time
	Expiration time.Time
}

// Wrap appends to dst an envelope that holds data.
func Wrap(dst []byte, a *Attributes, data []byte) []byte {
	o := openObject(dst)
	o.text("specversion", specVersion)
	o.text("id", a.ID)
	o.text("source", cmp.Or(a.Source, defaultSource))
	o.text("type", cmp.Or(a.Type, defaultType))
	o.optionalText("subject", a.Subject)
	o.text("topic", a.Topic)
	o.text("pubsubname", a.Pubsub)
	o.time("time", a.Time, time.RFC3339)
	o.time("expiration", a.Expiration, expirationLayout)
	o.text("traceid", a.Parent)
	o.text("traceparent", a.Parent)
	o.text("tracestate", a.State)
	o.optionalText("baggage", a.Baggage)
	o.text("datacontenttype", cmp.Or(a.ContentType, Text))
	switch {
	case isBinary(a.ContentType) || !utf8.Valid(data):
		o.name("data_base64")
		o.buf = appendBase64(o.buf, data)
	case Is(a.ContentType, JSON) && isJSON(data):
		o.name("data")
		o.buf = append(o.buf, trimSpace(data)...)
	default:
		o.name("data")
		o.buf = appendString(o.buf, data)
	}
	return o.close()
}

// Complete appends to dst a caller's own CloudEvent, as Dapr stores it: the
// topic and pubsub are a's, and so are the baggage and expiration if a has them.
// The time, trace, source, type and version are filled in if missing. Nothing
// else of a is used, and every other field stays as it was written.
func Complete(dst []byte, a *Attributes, event []byte) ([]byte, error) {
	own, isObject := readFields(event)
	if !isObject {
		return dst, ErrNotObject
	}
	o := openObject(dst)
	eachMember(event, func(m member) {
		if !isReplaced(m, a, &own) {
			o.copy(m)
		}
	})
	o.text("topic", a.Topic)
	o.text("pubsubname", a.Pubsub)
	if isUnset(own.specVersion) {
		o.text("specversion", specVersion)
	}
	if isUnset(own.source) {
		o.text("source", defaultSource)
	}
	if isUnset(own.eventType) {
		o.text("type", defaultType)
	}
	if own.time == nil {
		o.time("time", a.Time, time.RFC3339)
	}
	if own.traceID == nil {
		parent := cmp.Or(a.Parent, unquote(own.traceParent))
		o.text("traceid", parent)
		o.text("traceparent", parent)
	}
	if own.traceState == nil {
		o.text("tracestate", a.State)
	}
	o.optionalText("baggage", a.Baggage)
	o.time("expiration", a.Expiration, expirationLayout)
	return o.close(), nil
}

// isReplaced reports whether Complete writes its own version of m.
func isReplaced(m member, a *Attributes, own *fields) bool {
	switch string(m.name) {
	case "topic", "pubsubname":
		return true
	case "specversion":
		return isUnset(own.specVersion)
	case "source":
		return isUnset(own.source)
	case "type":
		return isUnset(own.eventType)
	case "traceparent":
		return own.traceID == nil
	case "baggage":
		return a.Baggage != ""
	case "expiration":
		return !a.Expiration.IsZero()
	}
	return false
}

// Is reports whether contentType names a media type, whatever its letter case and
// parameters.
func Is(contentType, name string) bool { return strings.EqualFold(mediaType(contentType), name) }

func mediaType(contentType string) string {
	name, _, _ := strings.Cut(contentType, ";")
	return strings.TrimSpace(name)
}

func isBinary(contentType string) bool {
	return Is(contentType, Binary) ||
		Is(contentType, "application/cloudevents+protobuf") ||
		Is(contentType, "application/x-protobuf")
}

// Sniff guesses the media type of data that came without one. A bare number or
// word is text, though it may parse as JSON.
func Sniff(data []byte) string {
	if !utf8.Valid(data) {
		return Binary
	}
	if text := trimSpace(data); len(text) > 0 && (text[0] == '{' || text[0] == '[') && isJSON(text) {
		return JSON
	}
	return Text
}
