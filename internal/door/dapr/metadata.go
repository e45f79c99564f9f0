package dapr

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"example.com/tribus/binder"
	"example.com/tribus/internal/door/dapr/envelope"
)

const rawPayloadKey = "rawPayload"

// metadata is what Dapr calls the settings of a publish or a subscription. That
// of a publish travels as the message's headers.
type metadata []binder.Header

// queryMetadata collects the metadata.* parameters. Of a repeated one the first
// counts.
func queryMetadata(query *fasthttp.Args) metadata {
	var md metadata
	for key, value := range query.All() {
		name, ok := bytes.CutPrefix(key, []byte("metadata."))
		if ok && len(name) > 0 && md.index(string(name)) < 0 {
			md = append(md, binder.Header{Name: string(name), Value: string(value)})
		}
	}
	return md
}

// mapMetadata returns m's entries, in the order of their names.
func mapMetadata(m map[string]string) metadata {
	var md metadata
	for name, value := range m {
		if name != "" {
			md = append(md, binder.Header{Name: name, Value: value})
		}
	}
	slices.SortFunc(md, compareNames)
	return md
}

func compareNames(a, b binder.Header) int { return strings.Compare(a.Name, b.Name) }

// over returns md, which mapMetadata made, and then the rest of shared.
func (md metadata) over(shared metadata) metadata {
	if len(md) == 0 {
		return shared
	}
	merged := slices.Clip(md)
	for _, h := range shared {
		if _, found := slices.BinarySearchFunc(md, h, compareNames); !found {
			merged = append(merged, h)
		}
	}
	return merged
}

// size is about the memory that md takes.
func (md metadata) size() (bytes int) {
	const perHeader = 32
	for _, h := range md {
		bytes += perHeader + len(h.Name) + len(h.Value)
	}
	return bytes
}

func (md metadata) index(name string) int {
	return slices.IndexFunc(md, func(h binder.Header) bool { return h.Name == name })
}

// get returns the value of prefix+name, in any letter case.
func (md metadata) get(prefix, name string) string {
	for _, h := range md {
		if len(h.Name) == len(prefix)+len(name) && strings.EqualFold(h.Name[:len(prefix)], prefix) && strings.EqualFold(h.Name[len(prefix):], name) {
			return h.Value
		}
	}
	return ""
}

// without returns the value of name, and the rest of md.
func (md metadata) without(name string) (string, metadata) {
	i := md.index(name)
	if i < 0 {
		return "", md
	}
	return md[i].Value, slices.Concat(md[:i], md[i+1:])
}

func (md metadata) asMap() map[string]string {
	m := make(map[string]string, len(md))
	for _, h := range md {
		m[h.Name] = h.Value
	}
	return m
}

// rawPayload reads the one key whose letter case Dapr minds.
func (md metadata) rawPayload() (bool, error) {
	if i := md.index(rawPayloadKey); i >= 0 {
		return parseRawPayload(md[i].Value)
	}
	return false, nil
}

func parseRawPayload(value string) (bool, error) {
	raw, err := strconv.ParseBool(cmp.Or(value, "false"))
	if err != nil {
		return false, fmt.Errorf("%s value must be a valid boolean: actual is '%s'", rawPayloadKey, value)
	}
	return raw, nil
}

// notBefore returns when a message published now may be delivered, or zero for at
// once. The keys are those of Dapr's components for Pulsar and Service Bus.
func (md metadata) notBefore(now time.Time) (time.Time, error) {
	if md.get("", "Tribus-Delay") != "" {
		return time.Time{}, errors.New("the key Tribus-Delay is for NATS clients: use deliverAfter")
	}
	if value := md.get("", "deliverAfter"); value != "" {
		delay, err := time.ParseDuration(value)
		if err != nil || delay < 0 {
			return time.Time{}, fmt.Errorf("deliverAfter must be a duration such as 30s or 1h15m: actual is '%s'", value)
		}
		return now.Add(delay), nil
	}
	value := cmp.Or(md.get("", "deliverAt"), md.get("", "ScheduledEnqueueTimeUtc"))
	if value == "" {
		return time.Time{}, nil
	}
	for _, layout := range [...]string{time.RFC3339, http.TimeFormat} {
		if at, err := time.Parse(layout, value); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("deliverAt and ScheduledEnqueueTimeUtc must be a time such as 2030-01-02T15:04:05Z: actual is '%s'", value)
}

// expiration returns when a message published now expires, or zero for never.
// As in Dapr, a time to live is a Go duration or whole seconds, and anything
// else is ignored.
func (md metadata) expiration(now time.Time) time.Time {
	value := cmp.Or(md.get("", "ttl"), md.get("", "ttlInSeconds"))
	if value == "" {
		return time.Time{}
	}
	if ttl, err := time.ParseDuration(value); err == nil {
		return now.Add(max(ttl, 0))
	}
	seconds, err := strconv.ParseInt(value, 10, 64)
	if err != nil || seconds <= 0 {
		return time.Time{}
	}
	return now.Add(time.Duration(min(seconds, math.MaxInt64/int64(time.Second))) * time.Second)
}

// override sets the attributes that md names after prefix.
func (md metadata) override(a *envelope.Attributes, prefix string) {
	a.ID = cmp.Or(md.get(prefix, "id"), a.ID)
	a.Source = cmp.Or(md.get(prefix, "source"), a.Source)
	a.Type = cmp.Or(md.get(prefix, "type"), a.Type)
	a.Subject = cmp.Or(md.get(prefix, "subject"), a.Subject)
	a.Trace = md.trace(prefix, a.Trace)
}

// trace returns base, changed by whatever md says of it after prefix.
func (md metadata) trace(prefix string, base envelope.Trace) envelope.Trace {
	return envelope.Trace{
		Parent:  cmp.Or(md.get(prefix, envelope.TraceParent), md.get(prefix, "traceid"), base.Parent),
		State:   cmp.Or(md.get(prefix, envelope.TraceState), base.State),
		Baggage: cmp.Or(md.get(prefix, envelope.Baggage), base.Baggage),
	}
}

// withTrace adds what md lacks of trace, for a message with no envelope to
// carry it.
func (md metadata) withTrace(trace envelope.Trace) metadata {
	md = slices.Clip(md)
	for name, value := range trace.Headers() {
		if md.get("", name) == "" {
			md = append(md, binder.Header{Name: name, Value: value})
		}
	}
	return md
}
