package dapr

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/valyala/fasthttp"

	"example.com/tribus/binder"
	"example.com/tribus/internal/door/dapr/envelope"
	"example.com/tribus/internal/message"
)

// Common HTTP servers refuse more than 8 KiB or 100 lines of headers, and would
// refuse such a message for ever. Headers past these limits are left out.
const (
	maxForwardedBytes   = 6 << 10
	maxForwardedHeaders = 64
)

// The headers that a message may not set: those that frame or route the request,
// that change the form of the answer, that say who is calling, and our own.
var (
	reservedNames = []string{
		"host", "connection", "keep-alive", "transfer-encoding", "te", "trailer", "upgrade", "expect", "http2-settings",
		"ce-specversion", "accept", "range", "x-method-override", "x-original-url", "x-rewrite-url",
		"authorization", "cookie", "origin", "forwarded", "x-real-ip",
		"pubsubname", traceParentHeader, traceStateHeader, baggageHeader,
	}
	reservedPrefixes = []string{"content-", "accept-", "if-", "x-http-method", "proxy", "x-forwarded-", "dapr-"}
)

// setDeliveryHeaders sets the headers of the request that delivers m.
func setDeliveryHeaders(header *fasthttp.RequestHeader, pubsub string, trace envelope.Trace, m *binder.Message) {
	header.SetContentType(envelope.CloudEvent)
	header.Set("pubsubname", pubsub)

	bytesLeft, headersLeft := maxForwardedBytes, maxForwardedHeaders
	forward := func(name, value string) {
		name, value = escape(name, unfitForName), escapeValue(value)
		if size := len(name) + len(value) + len(": \r\n"); size <= bytesLeft && headersLeft > 0 {
			bytesLeft, headersLeft = bytesLeft-size, headersLeft-1
			header.Add(name, value)
		}
	}
	if !isTraceParent(trace.Parent) {
		trace.Parent, trace.State = "", ""
	}
	for _, h := range traceHeaders(trace) {
		if h.Value != "" {
			forward(h.Name, h.Value)
		}
	}
	if m.Key != "" {
		forward(partitionKey, m.Key)
	}
	for _, h := range m.Headers {
		if !isReserved(h.Name) {
			forward(h.Name, h.Value)
		}
	}
}

func isReserved(name string) bool {
	// CGI and WSGI servers do not tell an underscore from a hyphen.
	name = strings.ReplaceAll(strings.ToLower(name), "_", "-")
	return name == "" || slices.Contains(reservedNames, name) ||
		slices.ContainsFunc(reservedPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// escapeValue escapes control characters, and text that is not UTF-8.
func escapeValue(value string) string {
	isUTF8 := utf8.ValidString(value)
	return escape(value, func(c byte) bool { return c < ' ' || c == 0x7f || c > 0x7f && !isUTF8 })
}

func unfitForName(c byte) bool {
	return unfitForTarget(c) || strings.IndexByte(`"(),/:;<=>?@[\]{}`, c) >= 0
}

func unfitForTarget(c byte) bool { return c <= ' ' || c >= 0x7f }

func escape(text string, unfit func(byte) bool) string {
	for i := range len(text) {
		if unfit(text[i]) {
			return string(message.AppendEscaped(nil, []byte(text), unfit))
		}
	}
	return text
}
