package app

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"example.com/tribus/binder"
	"example.com/tribus/internal/door/dapr/envelope"
	"example.com/tribus/internal/message"
)

const (
	// PartitionKey is the metadata that is a message's key.
	PartitionKey  = "partitionKey"
	attemptHeader = "tribus-attempt"
	pubsubHeader  = "pubsubname"
)

// Common servers refuse more than 8 KiB or 100 lines of headers, and would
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
		pubsubHeader, attemptHeader, envelope.TraceParent, envelope.TraceState, envelope.Baggage,
	}
	reservedPrefixes = []string{"content-", "accept-", "if-", "x-http-method", "proxy", "x-forwarded-", "dapr-", "grpc-"}
)

// A spelling returns a header as a protocol carries it, or no name if it cannot.
type spelling func(name, value string) (string, string)

func spellHTTP(name, value string) (string, string) {
	return escape(name, unfitForName), escapeValue(value)
}

// spellGRPC can escape no name, as gRPC allows no percent sign there.
func spellGRPC(name, value string) (string, string) {
	name = strings.ToLower(name)
	if strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
		return "", ""
	}
	return name, escape(value, func(c byte) bool { return c < ' ' || c >= 0x7f })
}

// appendHeaders appends the headers of the call that delivers e.
func appendHeaders(dst []binder.Header, e *Event, spell spelling) []binder.Header {
	bytesLeft, headersLeft := maxForwardedBytes, maxForwardedHeaders
	add := func(name, value string) {
		name, value = spell(name, value)
		if size := len(name) + len(value) + len(": \r\n"); name != "" && size <= bytesLeft && headersLeft > 0 {
			bytesLeft, headersLeft = bytesLeft-size, headersLeft-1
			dst = append(dst, binder.Header{Name: name, Value: value})
		}
	}
	add(pubsubHeader, e.Pubsub)
	add(attemptHeader, strconv.Itoa(e.Attempt))
	trace := e.Trace.Checked()
	trace.Parent = cmp.Or(trace.Parent, envelope.NoParent)
	for name, value := range trace.Headers() {
		add(name, value)
	}
	if e.Key != "" {
		add(PartitionKey, e.Key)
	}
	for _, h := range e.Headers {
		if !isReserved(h.Name) {
			add(h.Name, h.Value)
		}
	}
	return dst
}

// entryMetadata is the metadata of e in a bulk delivery. It travels in the body,
// where it can do no harm and need only be UTF-8.
func entryMetadata(e *Event) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		if !yield(attemptHeader, strconv.Itoa(e.Attempt)) || e.Key != "" && !yield(PartitionKey, asUTF8(e.Key)) {
			return
		}
		for _, h := range e.Headers {
			if h.Name != attemptHeader && !yield(asUTF8(h.Name), asUTF8(h.Value)) {
				return
			}
		}
	}
}

func isReserved(name string) bool {
	// CGI and WSGI servers do not tell an underscore from a hyphen.
	name = strings.ReplaceAll(strings.ToLower(name), "_", "-")
	return slices.Contains(reservedNames, name) ||
		slices.ContainsFunc(reservedPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// escapeValue escapes control characters, and text that is not UTF-8.
func escapeValue(value string) string {
	return escape(asUTF8(value), func(c byte) bool { return c < ' ' || c == 0x7f })
}

func asUTF8(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return escape(text, func(c byte) bool { return c > 0x7f })
}

func unfitForName(c byte) bool {
	return c <= ' ' || c >= 0x7f || (c < 'a' || c > 'z') && strings.IndexByte(`"(),/:;<=>?@[\]{}`, c) >= 0
}

func escape(text string, unfit func(byte) bool) string {
	for i := range len(text) {
		if unfit(text[i]) {
			return string(message.AppendEscaped(nil, []byte(text), unfit))
		}
	}
	return text
}
