package envelope

import (
	"cmp"
	"time"
)

// A Summary is what delivery needs to know of a stored envelope.
type Summary struct {
	// Conforms is set if the four attributes that CloudEvents requires are there.
	Conforms bool
	Trace
	// Expiration is zero if it is missing or does not parse.
	Expiration time.Time
}

// Inspect summarises event. It reports false unless that is one JSON object in
// UTF-8.
func Inspect(event []byte) (Summary, bool) {
	f, isObject := readFields(event)
	if !isObject {
		return Summary{}, false
	}
	s := Summary{
		Conforms: isText(f.specVersion) && isText(f.id) && isText(f.source) && isText(f.eventType),
		Trace: Trace{
			Parent:  cmp.Or(unquote(f.traceParent), unquote(f.traceID)),
			State:   unquote(f.traceState),
			Baggage: unquote(f.baggage),
		},
	}
	if f.expiration != nil {
		s.Expiration, _ = time.Parse(time.RFC3339, unquote(f.expiration))
	}
	return s, true
}

// fields holds the JSON text of the attributes that Dapr reads, or nil for one
// that is missing. Of a repeated name the last counts, as in most parsers.
type fields struct {
	specVersion, id, source, eventType        []byte
	time, expiration                          []byte
	traceID, traceParent, traceState, baggage []byte
}

func readFields(event []byte) (f fields, isObject bool) {
	isObject = eachMember(event, func(m member) {
		switch string(m.name) {
		case "specversion":
			f.specVersion = m.value
		case "id":
			f.id = m.value
		case "source":
			f.source = m.value
		case "type":
			f.eventType = m.value
		case "time":
			f.time = m.value
		case "expiration":
			f.expiration = m.value
		case "traceid":
			f.traceID = m.value
		case "traceparent":
			f.traceParent = m.value
		case "tracestate":
			f.traceState = m.value
		case "baggage":
			f.baggage = m.value
		}
	})
	return f, isObject
}

func isUnset(value []byte) bool { return value == nil || string(value) == "null" }

// isText reports whether value is a string with something in it.
func isText(value []byte) bool { return len(value) > len(`""`) && value[0] == '"' }
