//go:build interop

package dapr

import (
	"cmp"
	"maps"
	"regexp"
	"strconv"
	"strings"
)

// anyValue in a wanted outcome matches every value but an empty one.
const anyValue = "*"

// An exception turns what daprd did into what Tribus does on purpose.
// docs/dapr-compatibility.md lists them for users.
type exception struct {
	scenarios string // a regular expression over the app's protocol, "/" and the scenario's name
	amend     func(o *outcome)
}

func (o *outcome) applyExceptions(name string) {
	for _, e := range exceptions {
		if regexp.MustCompile(e.scenarios).MatchString(name) {
			e.amend(o)
		}
	}
}

var exceptions = []exception{
	// A message that fails with no policy and no dead-letter topic is not lost.
	{`fail with no policy`, func(o *outcome) { o.deliveries = append(o.deliveries, maps.Clone(o.deliveries[0])) }},

	// Each delivery says which attempt it is.
	{``, countAttempts},

	// If a gRPC app has no bulk method, its messages come one by one.
	{`^grpc/answer Unimplemented on bulk`, func(o *outcome) {
		single := maps.Clone(o.deliveries[0])
		single.remove("batch", "entry")
		maps.Copy(single, fields{
			"pubsub": `"pubsub"`, "topic": `"bulk"`,
			"header.pubsubname": `"pubsub"`, "header.traceparent": `"NO-TRACE"`, "header.tribus-attempt": `"1"`,
		})
		o.deliveries = append(o.deliveries, single)
	}},

	// JSON passes through as written.
	{`large number`, each(func(d fields) { d["event.data.amount"] = "12345678901234567891" })},
	// An expiry keeps its milliseconds.
	{` TTL( as a duration)?$`, each(func(d fields) { d.set("event.expiration", "FINE-TIME") })},
	// Bytes that are not UTF-8 are not damaged.
	{`^http/.* image$`, each(func(d fields) { d.remove("event.data"); d.set("event.data_base64", "iVBORw==") })},

	// Over gRPC, data of other types is not left out.
	{`^(grpc|stream)/.* image$`, setData("\x89PNG")},
	{`^(grpc|stream)/.* JSON suffix$`, setData(`{"a": 1}`)},
	{`^(grpc|stream)/.* own bare event$`, setData(`"x"`)},
	// An entry of a gRPC batch has a content type, as it has over HTTP.
	{`^grpc/`, each(func(d fields) {
		if d["entry.entryId"] != "" {
			d["entry.contentType"] = anyValue
		}
	})},

	// An id that the sidecar makes up is the message's own, the same on each attempt.
	{``, each(func(d fields) {
		replace(d, anyValue, "entryId", "entry.entryId")
		if isWrapped(d) {
			d["event.id"] = anyValue
		}
	})},
	// A stream cannot acknowledge an empty id.
	{`^stream/.* without an id$`, each(func(d fields) { d["event.id"] = anyValue })},

	// A raw message carries its trace under the W3C names alone, and none if it has none.
	{``, each(func(d fields) {
		d.remove("header.traceid")
		for _, path := range []string{"header.tracestate", "metadata.traceid", "metadata.tracestate", "entry.metadata.traceid", "entry.metadata.tracestate"} {
			if d[path] == `""` {
				d.remove(path)
			}
		}
		if d["header.traceparent"] == `"NO-TRACE"` || d["entry.entryId"] != "" {
			d.remove("header.grpc-trace-bin")
		}
		if isWrapped(d) {
			d["event.traceid"], d["event.tracestate"] = cmp.Or(d["event.traceid"], `""`), cmp.Or(d["event.tracestate"], `""`)
			d["event.traceparent"] = d["event.traceid"]
		}
	})},
	// A CloudEvent that was published raw reaches a gRPC app with nothing added.
	{`^(grpc|stream)/.* raw event to a plain`, each(func(d fields) { d.remove("event.traceid", "event.tracestate") })},

	// Where daprd quotes a Go library's error, the wording differs.
	{`own (broken|array) event|HTTP bulk (broken|bad base64|bad event)|HTTP too large`, func(o *outcome) {
		replace(o.reply, anyValue, "body.message", "body.details.0.description", "body.details.1.metadata.error")
	}},
	// The cause is in the message, where daprd has "Unauthorized" and a detail.
	{`gRPC (bulk )?token (wrong)?$`, func(o *outcome) {
		o.reply.remove("body.details")
		o.reply["body.message"] = anyValue
	}},
	// The metadata has nothing of actors, workflows or policies, and says what Tribus can do.
	{`/metadata$`, func(o *outcome) {
		o.reply.remove("body.actorRuntime.placement", "body.enabledFeatures", "body.resiliencies")
		o.reply.set("body.enabledFeatures", []any{"HotReload"})
		for _, name := range []string{"pubsub", "once", "picky", "scoped"} {
			o.reply.set("component."+name+".capabilities", []any{"MESSAGE_TTL", "BULK_PUBLISH"})
		}
	}},
	// daprd takes a request that fits no endpoint for a service invocation.
	{`GET /v1.0/publish`, func(o *outcome) {
		o.reply.setText("body", `{"errorCode": "ERR_BAD_REQUEST", "message": "no endpoint for GET /v1.0/publish/pubsub/plain"}`)
	}},
	{`HTTP no topic`, func(o *outcome) {
		o.reply.setText("body", `{"errorCode": "ERR_TOPIC_NAME_EMPTY", "message": "topic is empty in pubsub pubsub", "details": [
			{"@type": "type.googleapis.com/google.rpc.ResourceInfo", "resource_type": "pubsub", "resource_name": "pubsub", "owner": "",
				"description": "topic is empty in pubsub pubsub"},
			{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "DAPR_PUBSUB_TOPIC_NAME_EMPTY", "domain": "dapr.io", "metadata": {}}]}`)
	}},
}

func countAttempts(o *outcome) {
	attempt := 0
	for i, d := range o.deliveries {
		if attempt++; i > 0 && compareMessages(o.deliveries[i-1], d) != 0 {
			attempt = 1
		}
		text := `"` + strconv.Itoa(attempt) + `"`
		switch {
		case d["entryId"] != "":
			delete(d, "metadata") // if it was empty
			d["metadata.tribus-attempt"] = text
		case d["entry.entryId"] != "":
			d["entry.metadata.tribus-attempt"] = text
		case d["path"] == "":
			d["header.tribus-attempt"] = text
		case attempt > 1: // A stream has no headers.
			d.set("event.tribusattempt", attempt)
		}
	}
}

// isWrapped reports whether the sidecar made the envelope, for a raw subscription.
func isWrapped(d fields) bool {
	return strings.HasPrefix(d["route"], `"raw`) && d["event.source"] == `"Dapr"`
}

func each(amend func(delivery fields)) func(*outcome) {
	return func(o *outcome) {
		for _, delivery := range o.deliveries {
			amend(delivery)
		}
	}
}

func setData(data string) func(*outcome) {
	return each(func(d fields) {
		d.remove("event.data")
		d.setText("event.data", data)
	})
}

// replace changes those of the paths that have a value.
func replace(f fields, value string, paths ...string) {
	for _, path := range paths {
		if f[path] != "" {
			f[path] = value
		}
	}
}
