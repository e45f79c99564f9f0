package redis

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	goredis "github.com/redis/go-redis/v9"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/fields"
)

// The fields of an entry. Dapr reads the first two, and ignores the rest.
const (
	dataField     = "data"
	metadataField = "metadata" // a JSON object of the key and the headers
	// Among the metadata, Dapr would give it to the app as the type of the envelope.
	contentTypeField = "contentType"
	// rawHeaderPrefix and its name make the field of a header that is not UTF-8,
	// which JSON would damage.
	rawHeaderPrefix = "header:"
)

// appendFields appends the names and values of m's entry, which share no memory with m.
func appendFields(args []any, m *binder.Message) []any {
	args = append(args, dataField, string(m.Body))
	if m.ContentType != "" {
		args = append(args, contentTypeField, m.ContentType)
	}
	untyped := *m
	untyped.ContentType = ""
	var object []byte
	for name, value := range fields.Headers(&untyped) {
		if utf8.ValidString(name) && utf8.ValidString(value) {
			object = appendJSON(append(appendJSON(append(object, ','), name), ':'), value)
		} else {
			args = append(args, rawHeaderPrefix+name, value)
		}
	}
	if object != nil {
		object[0] = '{'
		args = append(args, metadataField, append(object, '}'))
	}
	return args
}

func appendJSON(dst []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // A string cannot fail.
	return append(dst, quoted...)
}

// readEntry fills in what an entry says of its delivery.
func readEntry(d *binder.Delivery, entry goredis.XMessage) {
	text := func(field string) string {
		value, _ := entry.Values[field].(string)
		return value
	}
	d.ID, d.ContentType = entry.ID, text(contentTypeField)
	millis, _, _ := strings.Cut(entry.ID, "-")
	if n, err := strconv.ParseInt(millis, 10, 64); err == nil {
		d.Time = time.UnixMilli(n)
	}
	if data := text(dataField); data != "" {
		d.Body = []byte(data)
	}
	readMetadata(&d.Message, text(metadataField))
	for field := range entry.Values {
		if name, ok := strings.CutPrefix(field, rawHeaderPrefix); ok {
			fields.Add(&d.Message, name, text(field))
		}
	}
}

// readMetadata keeps the order of the headers, and names that repeat. As in Dapr, a
// message whose metadata is not an object of strings is delivered all the same.
func readMetadata(m *binder.Message, object string) {
	if len(object) <= len("{}") {
		return
	}
	decoder := json.NewDecoder(strings.NewReader(object))
	if first, _ := decoder.Token(); first != json.Delim('{') {
		return
	}
	for decoder.More() {
		var value string
		key, _ := decoder.Token()
		name, ok := key.(string)
		if !ok || decoder.Decode(&value) != nil {
			return
		}
		fields.Add(m, name, value)
	}
}
