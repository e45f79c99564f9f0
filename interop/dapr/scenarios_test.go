//go:build interop

package dapr

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	_ "google.golang.org/genproto/googleapis/rpc/errdetails" // so that an error's details can be printed
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"example.com/tribus/internal/door/dapr/runtimepb"
)

// The component "pubsub" retries twice, "picky" does so after some codes, and "once"
// has no policy. A stream takes neither rules nor bulk settings from this list.
const shopSubscriptions = `[
	{"pubsubName": "pubsub", "topic": "plain", "routes": {"default": "plain"}},
	{"pubsubName": "pubsub", "topic": "eu/new orders", "routes": {"default": "eu/orders"}},
	{"pubsubName": "pubsub", "topic": "raw", "routes": {"default": "raw"}, "metadata": {"rawPayload": "true"}},
	{"pubsubName": "pubsub", "topic": "guarded", "routes": {"default": "guarded"}, "deadLetterTopic": "dead"},
	{"pubsubName": "pubsub", "topic": "routed", "deadLetterTopic": "dead", "routes": {"rules": [
		{"match": "event.type == 'urgent'", "path": "urgent"},
		{"match": "event.data.amount > 100", "path": "large"},
		{"match": "event.data.amount == 7 || has(event.subject) && event.subject.startsWith('eu/')", "path": "lucky"}]}},
	{"pubsubName": "pubsub", "topic": "bulk", "routes": {"default": "bulk"}, "deadLetterTopic": "dead",
		"bulkSubscribe": {"enabled": true, "maxMessagesCount": 10, "maxAwaitDurationMs": 20}},
	{"pubsubName": "pubsub", "topic": "rawbulk", "routes": {"default": "rawbulk"}, "metadata": {"rawPayload": "true"},
		"bulkSubscribe": {"enabled": true, "maxMessagesCount": 10, "maxAwaitDurationMs": 20}},
	{"pubsubName": "pubsub", "topic": "expiring", "routes": {"default": "expiring"}, "deadLetterTopic": "raw"},
	{"pubsubName": "pubsub", "topic": "dead", "routes": {"default": "dead"}},
	{"pubsubName": "picky", "topic": "matching", "routes": {"default": "matching"}, "deadLetterTopic": "dead"},
	{"pubsubName": "once", "topic": "unguarded", "routes": {"default": "unguarded"}},
	{"pubsubName": "once", "topic": "strict", "routes": {"default": "strict"}, "deadLetterTopic": "dead"}
]`

const (
	jsonType  = "application/json"
	eventType = "application/cloudevents+json"
	apiToken  = "for-the-sidecar"
	traceID   = "4bf92f3577b34da6a3ce929d0e0e4736"
	parent    = "00-" + traceID + "-00f067aa0ba902b7-01"
)

// A publish is a request that both APIs can carry.
type publish struct {
	name        string
	target      string // as in "pubsub/topic?key=value"
	contentType string
	body        string
	headers     []string // names and values in turn
}

var publishes = []publish{
	{"object", "pubsub/plain", jsonType, `{"b": [1, 2.5, null, true], "a": {"c": "é <&> \u2028"}, "d": {}}`, nil},
	{"array", "pubsub/plain", jsonType, `[1, "two"]`, nil},
	{"string", "pubsub/plain", jsonType, `"quoted"`, nil},
	{"null", "pubsub/plain", jsonType, `null`, nil},
	{"large number", "pubsub/plain", jsonType, `{"amount": 12345678901234567891}`, nil},
	{"broken JSON", "pubsub/plain", jsonType, `{"a":`, nil},
	{"empty JSON", "pubsub/plain", jsonType, ``, nil},
	{"JSON with a charset", "pubsub/plain", "Application/JSON; charset=utf-8", `{"a": 1}`, nil},
	{"JSON suffix", "pubsub/plain", "application/vnd.shop+json", `{"a": 1}`, nil},
	{"text", "pubsub/plain", "text/plain", "two\r\n\"lines\" \\ \x00 🙂", nil},
	{"text like JSON", "pubsub/plain", "text/plain", `{"a": 1}`, nil},
	{"no type", "pubsub/plain", "", `{"a": 1}`, nil},
	{"nothing", "pubsub/plain", "", ``, nil},
	{"XML", "pubsub/plain", "application/xml", `<a b="c">d &amp; e</a>`, nil},
	{"binary", "pubsub/plain", "application/octet-stream", "\x00\xff\xfe", nil},
	{"empty binary", "pubsub/plain", "application/octet-stream", "", nil},
	{"image", "pubsub/plain", "image/png", "\x89PNG", nil},
	{"protobuf", "pubsub/plain", "application/x-protobuf", "\x08\x01", nil},

	{"own event", "pubsub/plain", eventType, `{"specversion": "1.0", "id": "e1", "source": "till", "type": "sale", "time": "2001-02-03T04:05:06Z",
		"datacontenttype": "application/json", "data": {"a": 1}, "subject": "s", "region": "eu", "level": 3, "topic": "other", "pubsubname": "other"}`, nil},
	{"own bare event", "pubsub/plain", eventType, `{"id": "e2", "data": "x"}`, nil},
	{"own event without an id", "pubsub/plain", eventType, `{"datacontenttype": "text/plain", "data": "x"}`, nil},
	{"own binary event", "pubsub/plain", eventType, `{"id": "e3", "datacontenttype": "application/octet-stream", "data_base64": "AP8="}`, nil},
	{"own traced event", "pubsub/plain", eventType, `{"id": "e4", "traceid": "` + parent + `", "traceparent": "` + parent + `", "tracestate": "a=b"}`, nil},
	{"own event with overrides", "pubsub/plain?cloudevent.id=x&cloudevent.type=y", eventType, `{"id": "e5"}`, nil},
	{"own broken event", "pubsub/plain", eventType, `{"id":`, nil},
	{"own array event", "pubsub/plain", eventType, `[]`, nil},
	{"own expired event", "pubsub/expiring", eventType, `{"id": "e6", "expiration": "2001-02-03T04:05:06Z"}`, nil},
	{"own event with a bad expiry", "pubsub/plain", eventType, `{"id": "e7", "expiration": "soon"}`, nil},

	{"overrides", "pubsub/plain?cloudevent.id=i&cloudevent.source=s&CloudEvent.Type=t&cloudevent.subject=u", jsonType, `1`, nil},
	{"trace overrides", "pubsub/plain?cloudevent.traceparent=" + parent + "&cloudevent.traceid=" + parent + "&cloudevent.tracestate=a%3Db", jsonType, `1`, nil},
	{"metadata", "pubsub/plain?partitionKey=k&Region=eu+west", jsonType, `1`, nil},
	{"TTL", "pubsub/plain?ttlInSeconds=3600", jsonType, `1`, nil},
	{"TTL as a duration", "pubsub/plain?ttl=1h", jsonType, `1`, nil},
	{"TTL of junk", "pubsub/plain?ttlInSeconds=long", jsonType, `1`, nil},
	{"traced", "pubsub/plain", jsonType, `1`, []string{"traceparent", parent, "tracestate", "a=b"}},
	{"baggage", "pubsub/plain", jsonType, `1`, []string{"traceparent", parent, "baggage", "user=7"}},
	{"bad trace", "pubsub/plain", jsonType, `1`, []string{"traceparent", "junk"}},
	{"topic with a slash", "pubsub/eu/new%20orders", jsonType, `1`, nil},

	{"raw", "pubsub/raw?rawPayload=true", jsonType, `{"a": 1}`, nil},
	{"raw binary", "pubsub/raw?rawPayload=1", "application/octet-stream", "\x00\xff", nil},
	{"raw traced", "pubsub/raw?rawPayload=true", jsonType, `1`, []string{"traceparent", parent}},
	{"raw off", "pubsub/plain?rawPayload=false", jsonType, `1`, nil},
	{"raw junk", "pubsub/plain?rawPayload=perhaps", jsonType, `1`, nil},
	{"raw event to a plain subscription", "pubsub/plain?rawPayload=true", jsonType,
		`{"specversion": "1.0", "id": "e8", "source": "s", "type": "t", "datacontenttype": "text/plain", "data": "x"}`, nil},

	{"first rule", "pubsub/routed?cloudevent.type=urgent", jsonType, `{"amount": 500}`, nil},
	{"second rule", "pubsub/routed", jsonType, `{"amount": 100.5}`, nil},
	{"rule on a whole number", "pubsub/routed", jsonType, `{"amount": 7}`, nil},
	{"rule on the subject", "pubsub/routed?cloudevent.subject=eu/1", jsonType, `{"amount": 1}`, nil},
	{"no rule", "pubsub/routed", jsonType, `{"amount": 1}`, nil},
	{"rule on a missing field", "pubsub/routed", jsonType, `{}`, nil},

	{"to a bulk subscription", "pubsub/bulk?region=eu", jsonType, `{"n": 1}`, nil},
	{"text to a bulk subscription", "pubsub/bulk", "text/plain", `words`, nil},
	{"to a raw bulk subscription", "pubsub/rawbulk?rawPayload=true", "text/plain", `words`, nil},

	{"unknown component", "missing/plain", jsonType, `1`, nil},
	{"no topic", "pubsub/", jsonType, `1`, nil},
	{"allowed topic", "scoped/open", jsonType, `1`, nil},
	{"forbidden topic", "scoped/closed", jsonType, `1`, nil},
	{"too large", "pubsub/plain", "text/plain", strings.Repeat("x", 65<<10), nil},
}

// Bodies of bulk publishes, by name and target.
var httpBatches = [][3]string{
	{"metadata", "pubsub/plain?region=eu", `[{"entryId": "1", "event": {"n": 1}, "contentType": "application/json", "metadata": {"region": "us"}}]`},
	{"several", "pubsub/bulk", `[{"entryId": "1", "event": {"n": 1}, "contentType": "application/json"},
		{"entryID": "2", "event": {"n": 2}, "contentType": "application/json"},
		{"entryId": "3", "event": {"id": "e", "datacontenttype": "application/json", "data": {"n": 3}}, "contentType": "application/cloudevents+json"}]`},
	{"text", "pubsub/plain", `[{"entryId": "1", "event": "words", "contentType": "text/plain"}]`},
	{"binary", "pubsub/plain", `[{"entryId": "1", "event": "AP8=", "contentType": "application/octet-stream"}]`},
	{"raw", "pubsub/raw?rawPayload=true", `[{"entryId": "1", "event": "words", "contentType": "text/plain"}]`},
	{"overrides", "pubsub/plain?cloudevent.source=s", `[{"entryId": "1", "event": 1, "contentType": "application/json", "metadata": {"cloudevent.type": "t"}}]`},
	{"large number", "pubsub/plain", `[{"entryId": "1", "event": {"amount": 12345678901234567891}, "contentType": "application/json"}]`},
	{"empty", "pubsub/plain", `[]`},
	{"broken", "pubsub/plain", `[{`},
	{"no id", "pubsub/plain", `[{"event": 1, "contentType": "application/json"}]`},
	{"repeated id", "pubsub/plain", `[{"entryId": "1", "event": 1, "contentType": "application/json"}, {"entryId": "1", "event": 2, "contentType": "application/json"}]`},
	{"no type", "pubsub/plain", `[{"entryId": "1", "event": 1}]`},
	{"unfit event", "pubsub/plain", `[{"entryId": "1", "event": {}, "contentType": "text/plain"}]`},
	{"bad base64", "pubsub/plain", `[{"entryId": "1", "event": "!", "contentType": "application/octet-stream"}]`},
	{"bad event", "pubsub/plain", `[{"entryId": "1", "event": 1, "contentType": "application/cloudevents+json"}]`},
	{"unknown component", "missing/plain", `[]`},
	{"forbidden topic", "scoped/closed", `[{"entryId": "1", "event": 1, "contentType": "application/json"}]`},
}

// answers returns what an app can say, by name.
func answers(protocol string) map[string]answer {
	all := map[string]answer{"SUCCESS": {status: "SUCCESS"}, "RETRY": {status: "RETRY"}, "DROP": {status: "DROP"}, "nothing": {}}
	switch protocol {
	case "http":
		for _, code := range []int{201, 204, 302, 400, 401, 404, 429, 500, 503} {
			all[fmt.Sprint(code)] = answer{code: code}
		}
		all["lower case"], all["unknown status"] = answer{status: "success"}, answer{status: "LATER"}
		all["text"], all["no status"], all["a number"] = answer{body: "OK"}, answer{body: "{}"}, answer{body: `{"status": 1}`}
		all["500 with SUCCESS"] = answer{code: http.StatusInternalServerError, status: "SUCCESS"}
	case "grpc":
		for _, code := range []codes.Code{codes.Unknown, codes.NotFound, codes.Unimplemented, codes.Unavailable} {
			all[code.String()] = answer{code: int(code)}
		}
	}
	return all
}

func scenarios(protocol string) []scenario {
	var all []scenario
	for name, a := range answers(protocol) {
		for _, target := range []string{"pubsub/guarded", "pubsub/bulk", "picky/matching", "once/strict"} {
			request := publish{target: target, contentType: jsonType, body: `{"n": 1}`}.overHTTP
			all = append(all, scenario{"answer " + name + " on " + strings.Split(target, "/")[1], request, []answer{a, a, a}})
		}
	}
	slices.SortFunc(all, func(a, b scenario) int { return strings.Compare(a.name, b.name) })
	retry := answer{status: "RETRY"}
	all = append(all,
		scenario{"retry, then succeed", publish{target: "pubsub/guarded"}.overHTTP, []answer{retry, retry}},
		scenario{"retry, then drop", publish{target: "pubsub/guarded"}.overHTTP, []answer{retry, {status: "DROP"}}},
		scenario{"run out of retries", publish{target: "pubsub/plain"}.overHTTP, []answer{retry, retry, retry}},
		scenario{"fail with no policy", publish{target: "once/unguarded"}.overHTTP, []answer{retry}},
		scenario{name: "gRPC no component", request: publish{target: "/plain"}.overGRPC},
		scenario{name: "gRPC bulk repeated id", request: publish{target: "pubsub/plain"}.overGRPCBulk("1", "1")},
		scenario{name: "gRPC bulk no id", request: publish{target: "pubsub/plain"}.overGRPCBulk("")},
		scenario{name: "gRPC bulk empty", request: publish{target: "pubsub/plain"}.overGRPCBulk()},
	)
	for _, line := range []string{
		"PUT /v1.0/publish/pubsub/plain", "GET /v1.0/publish/pubsub/plain", "POST /v1.0/publish/pubsub//plain/", "POST /v1.0/publish/pubsub/eu%2Fnew+orders",
		"POST /v1.0-alpha1/publish/bulk/pubsub/plain", "GET /v1.0/healthz", "GET /v1.0/healthz/outbound", "PUT /v1.0/metadata/key",
	} {
		all = append(all, scenario{name: line, request: func(t testing.TB, s *sidecar) fields {
			return s.call(t, line, `[{"entryId": "1", "event": 1, "contentType": "application/json"}]`, "Content-Type", jsonType).fields()
		}})
	}
	all = append(all, scenario{name: "metadata", request: getMetadata})
	for _, batch := range httpBatches {
		all = append(all, scenario{name: "HTTP bulk " + batch[0], request: publish{target: "bulk/" + batch[1], contentType: jsonType, body: batch[2]}.overHTTP})
	}
	for _, p := range publishes {
		all = append(all, scenario{name: "HTTP " + p.name, request: p.overHTTP}, scenario{name: "gRPC " + p.name, request: p.overGRPC},
			scenario{name: "gRPC bulk " + p.name, request: p.overGRPCBulk("1")})
	}
	return all
}

func tokenScenarios() []scenario {
	var all []scenario
	for _, token := range []string{"", "wrong", apiToken} {
		p := publish{target: "pubsub/guarded", headers: []string{"dapr-api-token", token}}
		bulk := publish{target: "pubsub/bulk", contentType: jsonType, body: "1", headers: p.headers}
		all = append(all,
			scenario{name: "HTTP token " + token, request: p.overHTTP},
			scenario{name: "gRPC token " + token, request: p.overGRPC},
			scenario{name: "gRPC bulk token " + token, request: bulk.overGRPCBulk("1")})
	}
	for _, line := range []string{"GET /v1.0/healthz", "GET /v1.0/healthz/outbound", "GET /v1.0/metadata", "POST /v1.0/shutdown"} {
		all = append(all, scenario{name: line + " with no token", request: func(t testing.TB, s *sidecar) fields { return s.call(t, line, "").fields() }})
	}
	return all
}

func traceScenarios() []scenario {
	fresh, traced := publish{target: "pubsub/plain"}, publish{target: "pubsub/plain", headers: []string{"traceparent", parent}}
	return []scenario{
		{name: "HTTP", request: fresh.overHTTP}, {name: "HTTP traced", request: traced.overHTTP},
		{name: "gRPC", request: fresh.overGRPC}, {name: "gRPC traced", request: traced.overGRPC},
		{name: "gRPC bulk", request: fresh.overGRPCBulk("1")},
	}
}

func (p publish) overHTTP(t testing.TB, s *sidecar) fields {
	target := strings.NewReplacer("?", "?metadata.", "&", "&metadata.").Replace(p.target)
	return s.call(t, "POST /v1.0/publish/"+target, p.body, append([]string{"Content-Type", p.contentType}, p.headers...)...).fields()
}

func (r reply) fields() fields {
	f := fields{}
	f.set("status", r.status)
	f.set("type", r.header.Get("Content-Type"))
	f.setText("body", r.body)
	return f
}

// getMetadata files the components and subscriptions by name, as they come in any order.
func getMetadata(t testing.TB, s *sidecar) fields {
	got := s.call(t, "GET /v1.0/metadata", "")
	var lists struct{ Components, Subscriptions []map[string]any }
	must(t, json.Unmarshal([]byte(got.body), &lists))
	f := got.fields()
	f.remove("body.components", "body.subscriptions", "body.appConnectionProperties.port")
	for _, c := range lists.Components {
		f.set(fmt.Sprint("component.", c["name"]), c)
	}
	for _, sub := range lists.Subscriptions {
		f.set(fmt.Sprint("subscription.", sub["topic"]), sub)
	}
	return f
}

func (p publish) overGRPC(t testing.TB, s *sidecar) fields {
	component, topic, meta := p.parseTarget(t)
	return p.invoke(t, s, "PublishEvent", &runtimepb.PublishEventRequest{
		PubsubName: component, Topic: topic, Metadata: meta, DataContentType: p.contentType, Data: []byte(p.body),
	})
}

// overGRPCBulk sends the message once under each id.
func (p publish) overGRPCBulk(ids ...string) func(testing.TB, *sidecar) fields {
	return func(t testing.TB, s *sidecar) fields {
		var request runtimepb.BulkPublishRequest
		request.PubsubName, request.Topic, request.Metadata = p.parseTarget(t)
		for _, id := range ids {
			request.Entries = append(request.Entries, &runtimepb.BulkPublishRequest_Entry{EntryId: id, ContentType: p.contentType, Event: []byte(p.body)})
		}
		return p.invoke(t, s, "BulkPublishEvent", &request)
	}
}

func (p publish) parseTarget(t testing.TB) (component, topic string, meta map[string]string) {
	target, err := url.Parse(p.target)
	must(t, err)
	component, topic, _ = strings.Cut(target.Path, "/")
	meta = make(map[string]string)
	for key, values := range target.Query() {
		meta[key] = values[0]
	}
	return component, topic, meta
}

func (p publish) invoke(t testing.TB, s *sidecar, method string, request proto.Message) fields {
	var response runtimepb.Empty
	err := s.dial(t).Invoke(metadata.AppendToOutgoingContext(t.Context(), p.headers...), daprService+method, request, &response)
	reply := fields{}
	reply.set("status", status.Code(err).String())
	reply.set("bytes", proto.Size(&response))
	if err != nil {
		reply.setMessage("body", status.Convert(err).Proto())
	}
	return reply
}
