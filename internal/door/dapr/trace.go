package dapr

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/valyala/fasthttp"

	"example.com/tribus/binder"
	"example.com/tribus/internal/door/dapr/envelope"
)

const (
	traceParentHeader = "traceparent"
	traceStateHeader  = "tracestate"
	baggageHeader     = "baggage"
)

// requestTrace returns the caller's trace context. As W3C asks, a malformed
// parent is dropped with its state.
func requestTrace(header *fasthttp.RequestHeader) envelope.Trace {
	list := func(name string) string { return string(bytes.Join(header.PeekAll(name), []byte(","))) }
	trace := envelope.Trace{Baggage: list(baggageHeader)}
	if parent := string(header.Peek(traceParentHeader)); isTraceParent(parent) {
		trace.Parent, trace.State = parent, list(traceStateHeader)
	}
	return trace
}

// isTraceParent checks the shape of a traceparent, and that its ids are not zero.
func isTraceParent(text string) bool {
	const shape = "vv-tttttttttttttttttttttttttttttttt-ssssssssssssssss-ff"
	if len(text) != len(shape) {
		return false
	}
	for i := range len(shape) {
		isHex := strings.IndexByte("0123456789abcdef", text[i]) >= 0
		if shape[i] == '-' && text[i] != '-' || shape[i] != '-' && !isHex {
			return false
		}
	}
	return strings.Trim(text[3:35], "0") != "" && strings.Trim(text[36:52], "0") != ""
}

// trace returns base, changed by whatever md says of it after prefix.
func (md metadata) trace(prefix string, base envelope.Trace) envelope.Trace {
	return envelope.Trace{
		Parent:  cmp.Or(md.get(prefix, traceParentHeader), md.get(prefix, "traceid"), base.Parent),
		State:   cmp.Or(md.get(prefix, traceStateHeader), base.State),
		Baggage: cmp.Or(md.get(prefix, baggageHeader), base.Baggage),
	}
}

// withTrace adds what md lacks of trace, for a message with no envelope to
// carry it.
func (md metadata) withTrace(trace envelope.Trace) metadata {
	for _, h := range traceHeaders(trace) {
		if h.Value != "" && md.get("", h.Name) == "" {
			md = append(md, h)
		}
	}
	return md
}

func traceHeaders(trace envelope.Trace) [3]binder.Header {
	return [...]binder.Header{
		{Name: traceParentHeader, Value: trace.Parent},
		{Name: traceStateHeader, Value: trace.State},
		{Name: baggageHeader, Value: trace.Baggage},
	}
}
