package kafka

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/fields"
)

// The metadata of a publish that Dapr's component obeys.
const (
	partitionNumberKey = "partitionNumber"
	schemaKey          = "valueSchemaType"
)

// The headers that Dapr's component adds to a delivery. The first also sets the key of a publish.
const (
	keyHeader       = "__key"
	topicHeader     = "__topic"
	partitionHeader = "__partition"
	offsetHeader    = "__offset"
	timestampHeader = "__timestamp"
)

// anyPartition leaves a record's partition to its key.
const anyPartition = -1

// sizeOf is about the memory that a record takes.
func sizeOf(r *kgo.Record) int {
	size := 256 + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += 40 + len(h.Key) + len(h.Value)
	}
	return size
}

// detach returns a copy of a fetched record, which does not keep the whole fetch in memory.
func detach(r *kgo.Record) *kgo.Record {
	own := *r
	own.Key, own.Value, own.Headers = bytes.Clone(r.Key), bytes.Clone(r.Value), make([]kgo.RecordHeader, len(r.Headers))
	for i, h := range r.Headers {
		own.Headers[i] = kgo.RecordHeader{Key: strings.Clone(h.Key), Value: bytes.Clone(h.Value)}
	}
	return &own
}

// newRecord returns a record that shares no memory with m.
func (s *settings) newRecord(topic string, m *binder.Message) (*kgo.Record, error) {
	if err := m.Check(capabilities); err != nil {
		return nil, err
	}
	size, count := len(m.Body), 0
	for _, value := range fields.Headers(m) {
		size, count = size+len(value), count+1
	}
	// An empty value must not be nil, which would delete its key from a compacted topic.
	memory := append(make([]byte, 0, size), m.Body...)
	r := &kgo.Record{Topic: topic, Partition: anyPartition, Value: memory, Headers: make([]kgo.RecordHeader, 0, count)}
	for name, text := range fields.Headers(m) {
		memory = append(memory, text...)
		value := memory[len(memory)-len(text):]
		switch name {
		case fields.Key, keyHeader:
			if r.Key == nil && text != "" {
				r.Key = value
			}
		case partitionNumberKey:
			n, err := strconv.ParseUint(text, 10, 31)
			if err != nil {
				return nil, fmt.Errorf("%s is %.100q, which is not the number of a partition", name, text)
			}
			if !m.Moved { // The number was meant for another topic.
				r.Partition = int32(n)
			}
		case schemaKey:
			if !strings.EqualFold(text, "none") && !m.Moved {
				return nil, fmt.Errorf("%w: %s %s", errors.ErrUnsupported, name, noSchemas)
			}
		}
		if s.travels(name) {
			r.Headers = append(r.Headers, kgo.RecordHeader{Key: name, Value: value})
		}
	}
	return r, nil
}

// travels is false for a header that is excluded, or that describes one record and
// would be untrue of its copy.
func (s *settings) travels(name string) bool {
	switch name {
	case keyHeader, topicHeader, partitionHeader, offsetHeader, timestampHeader:
		return false
	}
	return s.excludeHeaders == nil || !s.excludeHeaders.MatchString(name)
}

// readRecord fills in what a record says of its delivery, and reuses d's headers.
func (s *settings) readRecord(d *binder.Delivery, r *kgo.Record) {
	// The id has the time too, since a topic that is made anew uses the same offsets.
	var scratch [64]byte
	text := append(strconv.AppendInt(scratch[:0], int64(r.Partition), 10), '-')
	offsetAt := len(text)
	text = append(strconv.AppendInt(text, r.Offset, 10), '-')
	timeAt := len(text)
	numbers := string(strconv.AppendInt(text, r.Timestamp.UnixMilli(), 10))

	*d = binder.Delivery{Message: binder.Message{Key: string(r.Key), Headers: d.Headers[:0]}, Destination: r.Topic, ID: numbers, Time: r.Timestamp}
	if len(r.Value) > 0 {
		d.Body = r.Value
	}
	for _, h := range r.Headers {
		if s.travels(h.Key) && (h.Key != fields.Key || string(h.Value) != d.Key) {
			fields.Add(&d.Message, h.Key, string(h.Value))
		}
	}
	if len(r.Key) > 0 {
		d.Headers = append(d.Headers, binder.Header{Name: keyHeader, Value: d.Key})
	}
	if s.escapeHeaders {
		for i, h := range d.Headers {
			d.Headers[i].Value = url.QueryEscape(h.Value)
		}
	}
	d.Headers = append(d.Headers,
		binder.Header{Name: topicHeader, Value: r.Topic}, binder.Header{Name: partitionHeader, Value: numbers[:offsetAt-1]},
		binder.Header{Name: offsetHeader, Value: numbers[offsetAt : timeAt-1]}, binder.Header{Name: timestampHeader, Value: numbers[timeAt:]})
}
