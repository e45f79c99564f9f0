package dapr_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"

	"example.com/tribus/binder"
	appclient "example.com/tribus/internal/door/dapr/app"
	"example.com/tribus/internal/door/dapr/resource"
	pb "example.com/tribus/internal/door/dapr/runtimepb"
)

func (s *sidecar) tryBulk(target, body string) (int, string) {
	return s.do("POST", "/v1.0/publish/bulk/pubsub/"+target, strings.NewReader(body))
}

// publishTexts publishes to "orders" in one call.
func (s *sidecar) publishTexts(texts ...string) {
	s.t.Helper()
	must(s.t, s.call("BulkPublishEvent", bulkOf(texts...)))
}

func bulkOf(texts ...string) *pb.BulkPublishRequest {
	request := &pb.BulkPublishRequest{PubsubName: "pubsub", Topic: "orders"}
	for i, text := range texts {
		request.Entries = append(request.Entries, &pb.BulkPublishRequest_Entry{EntryId: fmt.Sprint(i), Event: []byte(text)})
	}
	return request
}

func TestBulkPublish(t *testing.T) {
	s := startSidecar(t, noApp())
	status, answer := s.tryBulk("orders?metadata.cloudevent.type=shared&metadata.partitionKey=k", `[
		{"entryId":"1","contentType":"application/json","event":{"z":12345678901234567890,"a":1}},
		{"entryID":"2","contentType":"text/plain","event":"a\nb","metadata":{"cloudevent.type":"own"}},
		{"entryId":"3","contentType":"application/octet-stream","event":"/w=="},
		{"entryId":"4","contentType":"application/cloudevents+json","event":{"id":"mine"}}]`)
	if status != 204 {
		t.Fatal(status, answer)
	}
	stored := s.watch("orders", "test")
	for _, want := range [][]string{
		{`"type":"shared"`, `"data":{"z":12345678901234567890,"a":1}`}, {`"type":"own"`, `"data":"a\nb"`},
		{`"data_base64":"/w=="`}, {`"id":"mine"`, `"topic":"orders"`},
	} {
		m := receive(t, stored)
		if wantText(t, string(m.Body), want...); m.Key != "k" {
			t.Errorf("the key is %q", m.Key)
		}
	}
}

func TestUnfitBulkStoresNothing(t *testing.T) {
	s := startSidecar(t, noApp())
	const good = `[{"entryId":"1","contentType":"text/plain","event":"refused"},`
	for rest, reason := range map[string]string{
		`{"entryId":"1","contentType":"text/plain","event":""}]`:                   "MARSHAL_EVENTS",
		`{"contentType":"text/plain","event":""}]`:                                 "MARSHAL_EVENTS",
		`{"entryId":"2","contentType":"text/plain","event":7}]`:                    "MARSHAL_ENVELOPE",
		`{"entryId":"2","event":"no type"}]`:                                       "MARSHAL_ENVELOPE",
		`{"entryId":"2","contentType":"application/octet-stream","event":"*"}]`:    "MARSHAL_ENVELOPE",
		`{"entryId":"2","contentType":"application/cloudevents+json","event":[]}]`: "CLOUD_EVENT_CREATION",
		`{"entryId":2}]`: "UNMARSHAL_EVENTS",
	} {
		_, answer := s.tryBulk("orders", good+rest)
		wantText(t, answer, `"DAPR_PUBSUB_`+reason+`"`)
	}
	swelling := bulkOf(make([]string, 100)...)
	swelling.Metadata = map[string]string{"shared": strings.Repeat("x", 1<<20)}
	wantCode(t, s.call("BulkPublishEventAlpha1", swelling), codes.InvalidArgument, "larger than 64 MiB")

	s.publishTexts()
	s.publishTexts("first")
	wantFields(t, decode(t, receive(t, s.watch("orders", "test")).Body), map[string]any{"data": "first"})
}

// failingAt is a binder that fails the publishes with those numbers, from 1.
func failingAt(t *testing.T, numbers ...int64) *interceptor {
	var count atomic.Int64
	return &interceptor{newBinder(t), func(string) error {
		if slices.Contains(numbers, count.Add(1)) {
			return errors.New("disk full")
		}
		return nil
	}}
}

func TestPartlyFailedBulk(t *testing.T) {
	s := startSidecar(t, setup{binder: failingAt(t, 2, 4)})
	status, answer := s.tryBulk("orders", `[{"entryId":"a","contentType":"application/json"},{"entryId":"b","contentType":"application/json"}]`)
	if want := `{"errorCode":"ERR_PUBSUB_PUBLISH_MESSAGE","failedEntries":[{"entryId":"b","entryID":"b","error":"disk full"}]}`; status != 500 || answer != want {
		t.Errorf("got %d %s", status, answer)
	}
	wantCode(t, s.call("BulkPublishEvent", bulkOf("a", "b")), codes.Internal, "disk full")
}

func TestOutboundRetryCarriesOnlyWhatFailed(t *testing.T) {
	s := startSidecar(t, setup{binder: failingAt(t, 1, 3, 5, 7, 8, 9), policies: resource.Policies{Outbound: retries(2)}})
	s.publishTexts("a", "b", "c")
	wantCode(t, s.call("PublishEvent", order("", "refused")), codes.Internal, "disk full")
	s.publish("orders", "last")
	stored := s.watch("orders", "test")
	for _, want := range []string{"b", "a", "c", "last"} {
		wantFields(t, decode(t, receive(t, stored).Body), map[string]any{"data": want})
	}
}

type bulkEnvelope struct {
	Type, Topic, PubsubName string
	Entries                 []struct {
		EntryID, ContentType string
		Event                json.RawMessage
		Metadata             map[string]string
	}
}

// bulkSubscription waits for full batches of that size.
func bulkSubscription(size int, rules ...resource.Rule) []resource.Subscription {
	return []resource.Subscription{{
		PubSub: "pubsub", Topic: "orders", DeadLetterTopic: "dead", Rules: append(rules, resource.Rule{Path: "/orders"}),
		Bulk: resource.Bulk{Enabled: true, MaxMessagesCount: size, MaxAwaitDurationMs: 3_600_000},
	}}
}

func (d delivery) bulk(t *testing.T) (bulk bulkEnvelope) {
	if err := json.Unmarshal(d.body, &bulk); err != nil {
		t.Error(err)
	}
	return bulk
}

func TestBulkDeliveryHasAVerdictForEachEntry(t *testing.T) {
	a := startApp(t, "", func(w http.ResponseWriter, _ *http.Request, d delivery) {
		var statuses []map[string]any
		for _, e := range slices.Backward(d.bulk(t).Entries) {
			if status := decode(t, e.Event)["data"]; status != "left out" {
				statuses = append(statuses, map[string]any{"entryID": e.EntryID, "status": status})
			}
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"statuses": statuses})
	})
	c := a.setup()
	c.subscriptions = bulkSubscription(5)
	s := startSidecar(t, c)
	s.publishTexts("SUCCESS", "RETRY", "DROP", "", "left out")

	d := receive(t, a.got)
	bulk := d.bulk(t)
	if e := bulk.Entries[0]; len(bulk.Entries) != 5 || bulk.Type != "com.dapr.event.sent.bulk" || bulk.Topic != "orders" || bulk.PubsubName != "pubsub" ||
		e.ContentType != "application/cloudevents+json" || e.Metadata["tribus-attempt"] != "1" || d.header.Get("Content-Type") != "application/json" {
		t.Errorf("got %s", d.body)
	}
	dead := s.watch("dead", "test")
	for range 4 {
		if data := decode(t, receive(t, dead).Body)["data"]; data == "SUCCESS" {
			t.Error("a success was dead-lettered")
		}
	}
	wantAllSettled(t, s)
}

func TestBatchIsSplitByRouteAndSize(t *testing.T) {
	a := startApp(t, "", nil)
	c := a.setup()
	c.subscriptions, c.MaxBodyBytes = bulkSubscription(4, resource.Rule{Match: `event.data == "small"`, Path: "/small"}), 10_000
	s := startSidecar(t, c)
	large := strings.Repeat("x", 3000)
	s.publishTexts("small", large, "small", large)
	var got []string
	for range 3 {
		d := receive(t, a.got)
		got = append(got, fmt.Sprint(d.target, len(d.bulk(t).Entries)))
	}
	if slices.Sort(got); !reflect.DeepEqual(got, []string{"/orders1", "/orders1", "/small2"}) {
		t.Fatalf("got %v", got)
	}
}

func TestRawBulkDelivery(t *testing.T) {
	a := startApp(t, `[{"pubsubname":"pubsub","topic":"orders","route":"/","metadata":{"rawPayload":"true"},"bulkSubscribe":{"enabled":true,"maxAwaitDurationMs":1}}]`, nil)
	s := startSidecar(t, a.setup())
	s.publish("orders?metadata.rawPayload=true", "\xff")
	if e := receive(t, a.got).bulk(t).Entries[0]; string(e.Event) != `"/w=="` || e.ContentType != "application/octet-stream" {
		t.Fatalf("got %+v", e)
	}
}

func TestBulkDeliveryOverGRPC(t *testing.T) {
	a := &grpcApp{onBulk: func(r *pb.TopicEventBulkRequest) *pb.TopicEventBulkResponse {
		if r.Path != "/orders" || r.Topic != "orders" || len(r.Entries) != 2 {
			t.Errorf("got %v", r)
		}
		response := new(pb.TopicEventBulkResponse)
		for _, e := range r.Entries {
			response.Statuses = append(response.Statuses, &pb.TopicEventBulkResponse_Entry{EntryId: e.EntryId, Status: pb.Status(pb.Status_value[string(e.CloudEvent.Data)])})
		}
		return response
	}}
	c := a.start(t, "127.0.0.1:0")
	c.subscriptions = bulkSubscription(2)
	s := startSidecar(t, c)
	s.publishTexts("SUCCESS", "DROP")
	wantFields(t, decode(t, receive(t, s.watch("dead", "test")).Body), map[string]any{"data": "DROP"})
	wantAllSettled(t, s)
}

func TestAppWithoutBulkMethodsGetsSingleEvents(t *testing.T) {
	a := &grpcApp{onEvent: takeAll}
	c := a.start(t, "127.0.0.1:0")
	c.subscriptions = bulkSubscription(2)
	startSidecar(t, c).publishTexts("a", "b")
	if first, second := receive(t, a.got), receive(t, a.got); string(first.Data) == string(second.Data) {
		t.Fatalf("got %s twice", first.Data)
	}
}

func TestSingleEventsThatThereWasNoTimeForHaveNotFailed(t *testing.T) {
	ctx, timeUp := context.WithCancel(t.Context())
	a := &grpcApp{onEvent: func(*pb.TopicEventRequest) (pb.Status, error) {
		timeUp()
		return pb.Status_RETRY, nil
	}}
	a.start(t, "127.0.0.1:0")
	client, err := appclient.NewClient("grpc", a.listener.Addr().String(), "")
	must(t, err)
	defer client.Close()
	event := &appclient.Event{Delivery: new(binder.Delivery), CloudEvent: []byte("{}")}
	outcomes := make([]error, 2)
	client.DeliverBulk(ctx, []*appclient.Event{event, event}, outcomes)
	if outcomes[0] == nil || errors.Is(outcomes[0], binder.ErrHandedBack) || !errors.Is(outcomes[1], binder.ErrHandedBack) {
		t.Fatalf("got %v", outcomes)
	}
}
