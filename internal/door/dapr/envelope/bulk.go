package envelope

import (
	"encoding/base64"
	"iter"
)

// BulkType is the type of the envelope that delivers many messages.
const BulkType = "com.dapr.event.sent.bulk"

// A Bulk is that envelope, being written.
type Bulk struct {
	entries object // only its commas are an object's
}

// OpenBulk starts a bulk envelope at the end of dst.
func OpenBulk(dst []byte, id, pubsub, topic string) Bulk {
	o := openObject(dst)
	o.text("id", id)
	o.text("type", BulkType)
	o.text("topic", topic)
	o.text("pubsubname", pubsub)
	o.name("metadata")
	metadata := openObject(o.buf)
	metadata.text("pubsubName", pubsub)
	o.buf = metadata.close()
	o.name("entries")
	return Bulk{entries: object{buf: append(o.buf, '[')}}
}

// Add appends an entry. Its content is a CloudEvent, or any bytes if raw is set.
// The metadata must be UTF-8.
func (b *Bulk) Add(id string, content []byte, raw bool, metadata iter.Seq2[string, string]) {
	b.entries.separate()
	o := openObject(b.entries.buf)
	o.text("entryId", id)
	o.name("event")
	if raw {
		o.buf = appendBase64(o.buf, content)
		o.text("contentType", Binary)
	} else {
		o.buf = append(o.buf, content...)
		o.text("contentType", CloudEvent)
	}
	o.name("metadata")
	m := openObject(o.buf)
	for name, value := range metadata {
		m.separate()
		m.buf = appendString(append(appendString(m.buf, name), ':'), value)
	}
	o.buf = m.close()
	b.entries.buf = o.close()
}

// Close returns dst with the whole envelope.
func (b *Bulk) Close() []byte { return append(b.entries.buf, ']', '}') }

func appendBase64(dst, data []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), data), '"')
}
