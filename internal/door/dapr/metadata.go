package dapr

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"example.com/tribus/binder"
	"example.com/tribus/internal/door/dapr/envelope"
)

const (
	partitionKey  = "partitionKey"
	rawPayloadKey = "rawPayload"
)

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

// refuseUnsupported refuses the keys with which other components, and NATS
// clients, delay a message. Delivering it at once would be worse than an error.
func (md metadata) refuseUnsupported() error {
	for _, name := range [...]string{"deliverAfter", "deliverAt", "ScheduledEnqueueTimeUtc", "Tribus-Delay"} {
		if md.get("", name) != "" {
			return fmt.Errorf("%s is not supported: this pubsub cannot delay a message", name)
		}
	}
	return nil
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
