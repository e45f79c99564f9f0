package jetstream

import (
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/nats-io/nats.go"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/fields"
)

const (
	// escapedHeader carries, as a URL's query would, a header that NATS cannot carry,
	// or that a server would take for an instruction.
	escapedHeader = "Tribus-Escaped"
	// subjectHeader is added to each delivery, as Dapr does.
	subjectHeader = "Topic"
)

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}

func isPlainName(name string) bool {
	const tokenCharacters = "-_.0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	// nats.go takes a message with a Status for one of the server's own.
	return name != "" && strings.Trim(name, tokenCharacters) == "" &&
		!hasPrefixFold(name, "Nats-") && !strings.EqualFold(name, "Status") && name != escapedHeader
}

func isPlainValue(value string) bool {
	return value != "" && value == strings.TrimSpace(value) && !strings.ContainsFunc(value, unicode.IsControl)
}

func writeHeaders(m *binder.Message) nats.Header {
	header := make(nats.Header)
	for name, value := range fields.Headers(m) {
		if isPlainName(name) && isPlainValue(value) {
			header.Add(name, value)
		} else {
			header.Add(escapedHeader, url.QueryEscape(name)+"="+url.QueryEscape(value))
		}
	}
	return header
}

// readHeaders gives m the headers in order of name, since nats.go keeps no other.
func readHeaders(m *binder.Message, header nats.Header, subject string) {
	names := make([]string, 0, 8) // So few stay on the stack.
	for name := range header {
		names = append(names, name)
	}
	slices.Sort(names)
	for _, name := range names {
		for _, value := range header[name] {
			name := name
			if name == escapedHeader {
				name, value = unescape(value)
			} else if hasPrefixFold(name, "Nats-") {
				continue
			}
			if name != subjectHeader {
				fields.Add(m, name, value)
			}
		}
	}
	m.Headers = append(m.Headers, binder.Header{Name: subjectHeader, Value: subject})
}

func unescape(pair string) (name, value string) {
	rawName, rawValue, _ := strings.Cut(pair, "=")
	name, nameErr := url.QueryUnescape(rawName)
	value, valueErr := url.QueryUnescape(rawValue)
	if nameErr != nil || valueErr != nil {
		return escapedHeader, pair
	}
	return name, value
}
