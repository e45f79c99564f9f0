package dapr

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/valyala/fasthttp"

	"example.com/tribus/internal/door/dapr/envelope"
)

// httpPublication reads a publish request up to its body. Its target is
// "pubsub/topic".
func (s *Server) httpPublication(ctx *fasthttp.RequestCtx, target string) (publication, *apiError) {
	pubsub, topic, refusal := splitTarget(target)
	if refusal != nil {
		return publication{}, refusal
	}
	header := &ctx.Request.Header
	list := func(name string) string { return string(bytes.Join(header.PeekAll(name), []byte(","))) }
	trace := envelope.Trace{Parent: string(header.Peek(envelope.TraceParent)), Baggage: list(envelope.Baggage)}
	if trace.Parent != "" {
		trace.State = list(envelope.TraceState)
	}
	return s.newPublication(pubsub, topic, queryMetadata(ctx.QueryArgs()), trace)
}

// publishContext keeps a retry policy from going on for a caller who has left.
func (s *Server) publishContext(ctx *fasthttp.RequestCtx, p *publication) (_ context.Context, stop func()) {
	if p.component.policies.Load().outbound.Retries() {
		return ctx.Conn().(*conn).watch(s.publishing)
	}
	return s.publishing.Context, func() {}
}

func (s *Server) publishHTTP(ctx *fasthttp.RequestCtx, target string) *apiError {
	p, refusal := s.httpPublication(ctx, target)
	if refusal != nil {
		return refusal
	}
	scratch := getScratch()
	defer scratch.release()
	if err := readBody(ctx, &scratch.body, s.opts.MaxBodyBytes); err != nil {
		return p.errPublish(err)
	}
	publishing, stop := s.publishContext(ctx, &p)
	defer stop()
	return p.publish(publishing, scratch, string(ctx.Request.Header.ContentType()), scratch.body.Bytes())
}

type httpEntry struct {
	EntryID, ContentType string
	Event                json.RawMessage
	Metadata             map[string]string
}

type failedEntry struct {
	EntryID string `json:"entryId"`
	// The JavaScript SDK sees a failure only under this name.
	EntryIDForJS string `json:"entryID"`
	Error        string `json:"error"`
}

func (s *Server) publishBulkHTTP(ctx *fasthttp.RequestCtx, target string) *apiError {
	p, refusal := s.httpPublication(ctx, target)
	if refusal != nil {
		return refusal
	}
	scratch := getScratch()
	defer scratch.release()
	var listed []httpEntry
	err := readBody(ctx, &scratch.body, s.opts.MaxBodyBytes)
	if err == nil {
		if envelope.IsLongerArray(scratch.body.Bytes(), s.bulkLimits.entries) {
			return p.errTooMany(s.bulkLimits)
		}
		err = json.Unmarshal(scratch.body.Bytes(), &listed)
	}
	if err != nil {
		return p.blame(faultBulkSyntax.because("error when unmarshaling the request for topic %s pubsub %s: %v", p.topic, p.component.Name, err), nil)
	}

	entries := make([]entry, len(listed))
	for i, l := range listed {
		entries[i] = entry{id: l.EntryID, contentType: l.ContentType, metadata: mapMetadata(l.Metadata)}
		if entries[i].data, err = envelope.EntryData(l.Event, l.ContentType); err != nil {
			return p.blame(faultBulkEvent.because("error when marshalling cloud event envelope for topic %s pubsub %s: %v", p.topic, p.component.Name, err), err)
		}
	}
	publishing, stop := s.publishContext(ctx, &p)
	defer stop()
	outcomes, refusal := p.publishAll(publishing, scratch, entries, s.bulkLimits)
	if outcomes == nil {
		return refusal
	}
	var failed []failedEntry
	for i, err := range outcomes {
		if err != nil {
			// An error may quote the topic, and is repeated for every entry.
			failed = append(failed, failedEntry{entries[i].id, entries[i].id, fmt.Sprintf("%.200s", err)})
		}
	}
	writeJSON(ctx, refusal.status, map[string]any{"failedEntries": failed, "errorCode": refusal.code})
	return nil
}
