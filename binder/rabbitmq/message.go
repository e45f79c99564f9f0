package rabbitmq

import (
	"crypto/rand"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/fields"
)

const (
	// escapedHeader is a list of names and values in turn, for the headers that a
	// table cannot hold, or that the broker would take for instructions.
	escapedHeader = "Tribus-Escaped"
	// failuresHeader counts the failed attempts at a message that has been retried.
	failuresHeader = "Tribus-Failures"
	// deliveriesHeader is a quorum queue's count of the times it took a message back.
	deliveriesHeader = "x-delivery-count"
	// idPrefix marks a message-id that is unique, as a publisher's own need not be.
	idPrefix = "tribus-"
	// propertyPrefix is Dapr's, for publishMessagePropertiesToMetadata.
	propertyPrefix = "metadata."

	// maxTTL is what every version of the broker takes.
	maxTTL = math.MaxUint32 * time.Millisecond
)

// isReserved reports whether a header is the broker's or this binder's.
func isReserved(name string) bool {
	switch name {
	case "CC", "BCC", "x-death", "x-acquired-count", deliveriesHeader, failuresHeader:
		return true
	}
	return strings.HasPrefix(name, "x-first-death-") || strings.HasPrefix(name, "x-last-death-")
}

// encode obeys the headers that are Dapr's publish metadata, and also sends them.
func (s *settings) encode(m *binder.Message) (routingKey string, p amqp.Publishing, err error) {
	p = amqp.Publishing{Body: m.Body, ContentType: m.ContentType, DeliveryMode: s.deliveryMode, Timestamp: time.Now()}
	hasOwnTTL := !m.Expires.IsZero()
	for _, h := range m.Headers {
		switch name := strings.ToLower(h.Name); {
		case h.Value == "":
		case name == "routingkey" && !m.Moved: // A dead letter's key was for another exchange.
			routingKey = h.Value
		case name == "contenttype":
			p.ContentType = h.Value
		case name == "messageid":
			p.MessageId = h.Value
		case name == "correlationid":
			p.CorrelationId = h.Value
		case name == "type":
			p.Type = h.Value
		case name == "priority":
			priority, _ := strconv.Atoi(h.Value) // Dapr ignores what is no number.
			p.Priority = uint8(min(max(priority, 0), math.MaxUint8))
		case name == "ttl" || name == "ttlinseconds":
			hasOwnTTL = true
		}
	}
	if p.MessageId == "" {
		p.MessageId = idPrefix + rand.Text()
	}
	if s.ttl > 0 && !hasOwnTTL {
		p.Expiration = milliseconds(s.ttl)
	}
	p.Headers = encodeHeaders(m)
	// The client would stop in the middle of a frame, and spoil the connection.
	for _, short := range [...]binder.Header{
		{Name: "routingKey", Value: routingKey}, {Name: "content type", Value: p.ContentType},
		{Name: "messageID", Value: p.MessageId}, {Name: "correlationID", Value: p.CorrelationId}, {Name: "type", Value: p.Type},
	} {
		if len(short.Value) > maxShortString {
			err = fmt.Errorf("the %s is longer than the %d bytes that RabbitMQ takes", short.Name, maxShortString)
		}
	}
	return routingKey, p, err
}

// milliseconds rounds up.
func milliseconds(d time.Duration) string {
	return strconv.FormatInt((d + time.Millisecond - 1).Milliseconds(), 10)
}

func encodeHeaders(m *binder.Message) (table amqp.Table) {
	var escaped []any
	for name, value := range fields.Headers(&binder.Message{Key: m.Key, Expires: m.Expires, Headers: m.Headers}) {
		if table == nil {
			table = make(amqp.Table, len(m.Headers))
		}
		if _, repeated := table[name]; repeated || name == "" || len(name) > maxShortString || name == escapedHeader || isReserved(name) {
			escaped = append(escaped, name, value)
		} else {
			table[name] = value
		}
	}
	if escaped != nil {
		table[escapedHeader] = escaped
	}
	return table
}

// fieldSize returns no less than what a value in a table takes on the wire.
func fieldSize(value any) int {
	const overhead = 9 // a type and a length, or a type and a number
	size := overhead
	switch value := value.(type) {
	case string:
		size += len(value)
	case []byte:
		size += len(value)
	case []any:
		for _, item := range value {
			size += fieldSize(item)
		}
	case amqp.Table:
		for name, item := range value {
			size += 1 + len(name) + fieldSize(item)
		}
	}
	return size
}

// decode shares the body with from.
func (s *settings) decode(from *amqp.Delivery, destination string) binder.Delivery {
	d := binder.Delivery{Destination: destination, ID: from.MessageId, Time: from.Timestamp, Attempt: count(from.Headers[failuresHeader]) + 1}
	if !strings.HasPrefix(d.ID, idPrefix) {
		d.ID = idPrefix + fields.MakeID(from.MessageId, from.Body)
	}
	if d.Time.IsZero() {
		d.Time = time.Now()
	}
	if len(from.Body) > 0 {
		d.Body = from.Body
	}
	if len(from.Headers) > 0 {
		decodeHeaders(&d.Message, from.Headers)
	}
	if d.ContentType == "" {
		d.ContentType = from.ContentType
	}
	if s.showProperties {
		d.Headers = append(d.Headers, properties(from, d.Headers)...)
	}
	return d
}

// decodeHeaders gives m the headers in order of name, since a table keeps no other.
func decodeHeaders(m *binder.Message, table amqp.Table) {
	for _, name := range slices.Sorted(maps.Keys(table)) {
		if name != escapedHeader && !isReserved(name) && table[name] != nil {
			fields.Add(m, name, text(table[name]))
		}
	}
	escaped, _ := table[escapedHeader].([]any)
	for ; len(escaped) >= 2; escaped = escaped[2:] {
		fields.Add(m, text(escaped[0]), text(escaped[1]))
	}
}

// properties returns the headers that publishMessagePropertiesToMetadata adds.
func properties(from *amqp.Delivery, headers []binder.Header) (shown []binder.Header) {
	for _, h := range append([]binder.Header{
		{Name: "messageid", Value: from.MessageId}, {Name: "correlationid", Value: from.CorrelationId},
		{Name: "type", Value: from.Type}, {Name: "contenttype", Value: from.ContentType},
	}, headers...) {
		name := propertyPrefix + h.Name
		isShown := func(other binder.Header) bool { return strings.EqualFold(other.Name, name) }
		if h.Value != "" && !strings.HasPrefix(h.Name, propertyPrefix) && !slices.ContainsFunc(shown, isShown) && !slices.ContainsFunc(headers, isShown) {
			shown = append(shown, binder.Header{Name: name, Value: h.Value})
		}
	}
	return shown
}

func text(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case []byte:
		return string(value)
	}
	return fmt.Sprint(value)
}

// count reads a header that holds one, and gives zero for anything else.
func count(value any) int {
	n, _ := value.(int64)
	return int(min(max(n, 0), math.MaxInt32-1))
}
