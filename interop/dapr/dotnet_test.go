//go:build interop

package dapr

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"

	"example.com/tribus/internal/door/dapr/runtimepb"
)

// These tests send what the .NET SDK sends, going by its source.

// The list that MapSubscribeHandler makes of [Topic] and [BulkSubscribe]
// attributes. Its routes have no leading slash.
const topicAttributes = `[` +
	`{"topic":"batches","pubsubName":"pubsub","route":"batches","bulkSubscribe":{"enabled":true,"maxMessagesCount":100,"maxAwaitDurationMs":40}},` +
	`{"topic":"deposit","pubsubName":"pubsub","route":"api/deposit","deadLetterTopic":"rejected"},` +
	`{"topic":"raw","pubsubName":"pubsub","route":"raw","metadata":{"rawPayload":"true"}},` +
	`{"topic":"withdraw","pubsubName":"pubsub","routes":{"default":"withdraw","rules":[{"match":"event.type ==\u0022withdraw.v2\u0022","path":"withdraw/v2"}]}}]`

func TestDotNetPublishesToTopicAttributes(t *testing.T) {
	t.Parallel()
	p := platformUnderTest(t)
	app := &recorder{subscriptions: topicAttributes}
	s := app.attach(t, p, "http", resources(t, p.component("pubsub")))
	conn := s.dial(t)

	for _, request := range []*runtimepb.PublishEventRequest{
		// PublishEventAsync with a value, then with none.
		{Topic: "deposit", DataContentType: jsonType, Data: []byte(`{"n":1,"owner":"Zo\u00EB","amount":12.50}`)},
		{Topic: "withdraw"},
		// With a CloudEvent<T>, which has no id, and a null for what is not set.
		{Topic: "withdraw", DataContentType: "application/cloudevents+json", Data: []byte(
			`{"data":{"n":2},"datacontenttype":"application/json","source":"urn:bank","type":"withdraw.v2","subject":null}`)},
		// PublishByteEventAsync.
		{Topic: "raw", DataContentType: jsonType, Data: []byte("abc"), Metadata: map[string]string{"rawPayload": "true"}},
	} {
		request.PubsubName = "pubsub"
		must(t, conn.Invoke(t.Context(), daprService+"PublishEvent", request, new(runtimepb.Empty)))
	}

	if !mayHaveMethod(t, s, "BulkPublishEvent") {
		t.Error("reflection is served, but does not list BulkPublishEvent")
	}
	must(t, conn.Invoke(t.Context(), daprService+"BulkPublishEvent", &runtimepb.BulkPublishRequest{
		PubsubName: "pubsub", Topic: "batches", Entries: []*runtimepb.BulkPublishRequest_Entry{
			{EntryId: "0", ContentType: jsonType, Event: []byte(`{"n":3}`)},
			{EntryId: "1", ContentType: "application/octet-stream", Event: []byte{0, 255}},
		},
	}, new(runtimepb.Empty)))

	expectSame(t, summaries(app.await(t, 6), "route", "event.source", "event.data", "event.data_base64"), []string{
		`route="api/deposit" event.source="shop" event.data.amount=12.50 event.data.n=1 event.data.owner="Zoë"`,
		`route="withdraw" event.source="shop" event.data=""`,
		`route="withdraw/v2" event.source="urn:bank" event.data.n=2`,
		`route="raw" event.source="Dapr" event.data_base64="YWJj"`,
		`route="batches" event.source="shop" event.data.n=3`,
		`route="batches" event.source="shop" event.data_base64="AP8="`,
	})
}

// An AppCallbackBase names only components and topics, and answers
// new TopicEventResponse(), which is empty on the wire.
func TestDotNetGRPCApp(t *testing.T) {
	t.Parallel()
	p := platformUnderTest(t)
	app := &recorder{subscriptions: `[{"pubsubName":"pubsub","topic":"deposit"},{"pubsubName":"pubsub","topic":"withdraw"}]`}
	app.follow(answer{})
	// One message at a time, so that a second attempt would come before the next message.
	s := app.attach(t, p, "grpc", resources(t, p.component("pubsub", "concurrency", "1")), "--resources-path=testdata/retries")
	s.publish(t, "deposit?metadata.partitionKey=k", "application/json", `{"n":1}`)
	s.publish(t, "deposit?metadata.partitionKey=k", "application/json", `{"n":2}`)
	s.publish(t, "withdraw", "application/json", `{"n":3}`)
	expectSame(t, summaries(app.await(t, 3), "route", "pubsub", "topic", "event.data"), []string{
		`route="" pubsub="pubsub" topic="deposit" event.data.n=1`,
		`route="" pubsub="pubsub" topic="deposit" event.data.n=2`,
		`route="" pubsub="pubsub" topic="withdraw" event.data.n=3`,
	})
}

// mayHaveMethod asks as the SDK does before a bulk publish: if reflection fails,
// it tries the method anyway.
func mayHaveMethod(t testing.TB, s *sidecar, method string) bool {
	stream, err := reflection.NewServerReflectionClient(s.dial(t)).ServerReflectionInfo(t.Context())
	must(t, err)
	// If this fails, so does the receive.
	_ = stream.Send(&reflection.ServerReflectionRequest{
		MessageRequest: &reflection.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: strings.Trim(daprService, "/")},
	})
	response, err := stream.Recv()
	return err != nil || slices.ContainsFunc(response.GetFileDescriptorResponse().GetFileDescriptorProto(), func(file []byte) bool {
		return bytes.Contains(file, []byte(method))
	})
}
