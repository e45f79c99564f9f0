package dapr

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"time"

	"github.com/google/uuid"

	"example.com/tribus/binder"
	"example.com/tribus/internal/door/dapr/app"
	"example.com/tribus/internal/door/dapr/envelope"
)

// A publication is a publish request, apart from its data and how it arrived.
type publication struct {
	component *component
	topic     string
	metadata  metadata
	trace     envelope.Trace
	raw       bool
	now       time.Time
}

func (s *Server) component(name string, md metadata) (*component, *apiError) {
	c := s.catalog.Load().components[name]
	switch {
	case name == "":
		return nil, faultPubsubEmpty.because("pubsub name is empty").about(name, md.asMap())
	case c == nil:
		return nil, faultPubsubNotFound.because("pubsub %s is not found", name).about(name, md.asMap())
	}
	return c, nil
}

func (s *Server) newPublication(pubsub, topic string, md metadata, trace envelope.Trace) (publication, *apiError) {
	p := publication{topic: topic, metadata: md, trace: trace.Checked(), now: time.Now()}
	var refusal *apiError
	if p.component, refusal = s.component(pubsub, md); refusal != nil {
		return p, refusal
	}
	if topic == "" {
		return p, faultTopicEmpty.because("topic is empty in pubsub %s", pubsub).about(pubsub, md.asMap())
	}
	var err error
	if p.raw, err = md.rawPayload(); err != nil {
		return p, p.errMetadata(md, err)
	}
	if err := p.component.checkPublish(topic); err != nil {
		return p, faultForbidden.because("%v", err).about(pubsub, map[string]string{"topic": topic, "error": err.Error()})
	}
	if rate := s.catalog.Load().configuration.SamplingRate; p.trace.Parent == "" && rate > 0 {
		p.trace.Parent = envelope.NewParent(rand.Float64() < rate)
	}
	return p, nil
}

// publish stores one message. It works in scratch, which may hold data.
func (p *publication) publish(ctx context.Context, scratch *scratch, contentType string, data []byte) *apiError {
	if refusal := p.compose(&scratch.message, &scratch.event, &entry{contentType: contentType, metadata: p.metadata, data: data}); refusal != nil {
		return refusal
	}
	if err := p.component.publish(ctx, p.topic, &scratch.message); err != nil {
		return p.errPublish(err)
	}
	return nil
}

// An entry is one message of a publication.
type entry struct {
	id          string
	contentType string
	metadata    metadata
	data        []byte
}

// compose sets m to what the broker is to store for e. An envelope goes at the
// end of buf.
func (p *publication) compose(m *binder.Message, buf *[]byte, e *entry) *apiError {
	capabilities := p.component.Binder.Capabilities()
	notBefore, err := e.metadata.notBefore(p.now)
	if err == nil && !notBefore.IsZero() {
		err = capabilities.Require(binder.Delay)
	}
	if err != nil {
		return p.errMetadata(e.metadata, err)
	}
	expiration := e.metadata.expiration(p.now)
	key, headers := e.metadata.without(app.PartitionKey)

	if p.raw {
		*m = binder.Message{Key: key, ContentType: e.contentType, NotBefore: notBefore, Headers: headers.withTrace(p.trace), Body: e.data}
		if capabilities.Has(binder.TTL) {
			m.Expires = expiration
		}
		return nil
	}

	attributes := envelope.Attributes{
		Source: p.component.appID, Topic: p.topic, Pubsub: p.component.Name, ContentType: e.contentType,
		Trace: p.trace, Time: p.now, Expiration: expiration,
	}
	start := len(*buf)
	if envelope.Is(e.contentType, envelope.CloudEvent) {
		if *buf, err = envelope.Complete(*buf, &attributes, e.data); err != nil {
			return p.blame(faultCloudEvent.because("cannot create cloudevent"), err)
		}
	} else {
		e.metadata.override(&attributes, "cloudevent.")
		if attributes.ID == "" {
			attributes.ID = newEventID()
		}
		*buf = envelope.Wrap(*buf, &attributes, e.data)
	}
	*m = binder.Message{Key: key, ContentType: envelope.CloudEvent, NotBefore: notBefore, Headers: headers, Body: (*buf)[start:]}
	return nil
}

// newEventID is a random UUID. It need only be unique, and the runtime's generator makes no system call.
func newEventID() string {
	var id uuid.UUID
	binary.LittleEndian.PutUint64(id[:8], rand.Uint64())
	binary.LittleEndian.PutUint64(id[8:], rand.Uint64())
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80 // version 4, and RFC 9562's variant
	return id.String()
}

func (p *publication) errMetadata(md metadata, err error) *apiError {
	return faultMetadata.because("failed deserializing metadata. Error: %v", err).about(p.component.Name, md.asMap())
}

func (p *publication) errPublish(err error) *apiError {
	return faultPublish.because("error when publishing to topic %s in pubsub %s: %v", p.topic, p.component.Name, err).
		about(p.component.Name, map[string]string{"topic": p.topic, "error": err.Error()})
}

// blame adds the details of an error that the app caused. The cause may be nil.
func (p *publication) blame(e *apiError, cause error) *apiError {
	details := map[string]string{"appID": p.component.appID}
	if cause != nil {
		details["error"] = cause.Error()
	}
	return e.about(p.component.Name, details)
}
