// Package ingest turns a publish into an append: it reads the headers that direct a stream, answers
// with the ack, and sends on what a stream republishes or schedules.
package ingest

import (
	"strconv"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/transform"
)

// Stream is a topic's settings at one moment, made ready for publishing. It never changes.
type Stream struct {
	Topic  *broker.Topic
	Config *api.StreamConfig

	// ackPrefix is an ack up to its sequence.
	ackPrefix []byte
	// rename and republish are nil if the stream has none.
	rename, republish *transform.Transform
}

// NewStream reads a topic's present settings. Its acks name the domain, unless that is empty.
func NewStream(t *broker.Topic, domain string) *Stream {
	c := api.ConfigOf(t)
	s := &Stream{Topic: t, Config: c}
	s.ackPrefix = append([]byte(`{"stream":`), api.Encode(c.Name)...)
	if domain != "" {
		s.ackPrefix = append(append(s.ackPrefix, `,"domain":`...), api.Encode(domain)...)
	}
	s.ackPrefix = append(s.ackPrefix, `,"seq":`...)
	// The mappings were checked before they were stored.
	if c.SubjectTransform != nil {
		s.rename, _ = transform.New(c.SubjectTransform.Source, c.SubjectTransform.Destination)
	}
	if c.Republish != nil && c.Republish.Destination != "" {
		s.republish, _ = transform.New(c.Republish.Source, c.Republish.Destination)
	}
	return s
}

// Rename returns the subject under which the stream stores a message.
func (s *Stream) Rename(subject []byte) []byte {
	if s.rename != nil {
		const growthBytes = 32
		if renamed, ok := s.rename.Apply(make([]byte, 0, len(subject)+growthBytes), subject); ok {
			return renamed
		}
	}
	return subject
}

// AppendAnswer renders an ack. The note is further JSON fields, each after a comma.
func (s *Stream) AppendAnswer(dst, note []byte, r *broker.Result) ([]byte, bool) {
	if r.Err != nil {
		return s.appendRefusal(dst, r.Err), true
	}
	dst = strconv.AppendUint(append(dst, s.ackPrefix...), uint64(r.Seq), 10)
	if r.Duplicate {
		dst = append(dst, `,"duplicate": true`...)
	}
	return append(append(dst, note...), '}'), true
}

func (s *Stream) appendRefusal(dst []byte, err error) []byte {
	dst = append(append(dst, `{"error":`...), api.Encode(api.ErrStoreFailed.Or(err))...)
	return append(append(append(dst, ','), s.ackPrefix[1:]...), "0}"...)
}
