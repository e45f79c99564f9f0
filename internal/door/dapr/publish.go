package dapr

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/valyala/fasthttp"

	"example.com/tribus/binder"
	"example.com/tribus/internal/door/dapr/envelope"
)

// A publication is a publish request, apart from how it arrived.
type publication struct {
	topic       string
	contentType string
	metadata    metadata
	trace       envelope.Trace
	data        []byte
}

// publish serves /v1.0/publish/{target}, where target is "pubsub/topic".
func (s *Server) publish(ctx *fasthttp.RequestCtx, target string) *apiError {
	scratch := getScratch()
	defer scratch.release()

	p := publication{
		contentType: string(ctx.Request.Header.ContentType()),
		metadata:    queryMetadata(ctx.QueryArgs()),
		trace:       requestTrace(&ctx.Request.Header),
	}
	var refusal *apiError
	if p.topic, refusal = s.topicOf(target, p.metadata); refusal != nil {
		return refusal
	}
	if err := readBody(ctx, &scratch.body); err != nil {
		return errPublish(s.component.name, p.topic, err)
	}
	p.data = scratch.body.Bytes()

	if refusal := s.compose(&p, scratch); refusal != nil {
		return refusal
	}
	if err := s.component.publish(s.requests, p.topic, &scratch.message); err != nil {
		return errPublish(s.component.name, p.topic, err)
	}
	ctx.SetStatusCode(http.StatusNoContent)
	return nil
}

// topicOf checks and unescapes target. As in Dapr, a plus is a space.
func (s *Server) topicOf(target string, md metadata) (string, *apiError) {
	pubsub, topic, _ := strings.Cut(target, "/")
	pubsub, pubsubErr := url.QueryUnescape(pubsub)
	topic, topicErr := url.QueryUnescape(topic)
	switch err := cmp.Or(pubsubErr, topicErr); {
	case err != nil:
		return "", errMalformed(err)
	case pubsub == "":
		return "", faultPubsubEmpty.in(pubsub, "pubsub name is empty", md.asMap())
	case pubsub != s.component.name:
		return "", faultPubsubNotFound.in(pubsub, fmt.Sprintf("pubsub %s is not found", pubsub), md.asMap())
	case topic == "":
		return "", faultTopicEmpty.in(pubsub, "topic is empty in pubsub "+pubsub, md.asMap())
	default:
		return topic, nil
	}
}

// compose fills scratch.message with what the broker is to store for p.
func (s *Server) compose(p *publication, scratch *scratch) *apiError {
	pubsub := s.component.name
	raw, err := p.metadata.rawPayload()
	if err = cmp.Or(err, p.metadata.refuseUnsupported()); err != nil {
		return faultMetadata.in(pubsub, "failed deserializing metadata. Error: "+err.Error(), p.metadata.asMap())
	}
	now := time.Now()
	expiration := p.metadata.expiration(now)
	key, headers := p.metadata.without(partitionKey)

	if raw {
		scratch.message = binder.Message{Key: key, ContentType: p.contentType, Headers: headers.withTrace(p.trace), Body: p.data}
		if s.component.binder.Capabilities().Has(binder.TTL) {
			scratch.message.Expires = expiration
		}
		return nil
	}

	attributes := envelope.Attributes{
		Source:      s.opts.AppID,
		Topic:       p.topic,
		Pubsub:      pubsub,
		ContentType: p.contentType,
		Trace:       p.trace,
		Time:        now,
		Expiration:  expiration,
	}
	if envelope.Is(p.contentType, envelope.CloudEvent) {
		if scratch.event, err = envelope.Complete(scratch.event, &attributes, p.data); err != nil {
			return faultCloudEvent.in(pubsub, "cannot create cloudevent", map[string]string{"appID": s.opts.AppID, "error": err.Error()})
		}
	} else {
		p.metadata.override(&attributes, "cloudevent.")
		if attributes.ID == "" {
			attributes.ID = uuid.NewString()
		}
		scratch.event = envelope.Wrap(scratch.event, &attributes, p.data)
	}
	scratch.message = binder.Message{Key: key, ContentType: envelope.CloudEvent, Headers: headers, Body: scratch.event}
	return nil
}
