package dapr_test

import (
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"
)

// These tests send what Dapr's .NET SDK sends, as its source has it. They spell
// out method names and field numbers, so they also check ours.

// field encodes a protobuf field that holds text, bytes or a message.
func field(number protowire.Number, value string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), value))
}

func encoded(fields string) *emptypb.Empty {
	m := new(emptypb.Empty)
	m.ProtoReflect().SetUnknown([]byte(fields))
	return m
}

// publishEventAsync is DaprClientGrpc.MakePublishRequest.
func (s *sidecar) publishEventAsync(topic, json, contentType, metadata string) {
	s.t.Helper()
	request := encoded(field(1, "pubsub") + field(2, topic) + field(3, json) + field(4, contentType) + metadata)
	must(s.t, s.grpc.Invoke(s.context(), "/dapr.proto.runtime.v1.Dapr/PublishEvent", request, new(emptypb.Empty)))
}

func TestDotNetPublishEventAsync(t *testing.T) {
	a := startApp(t, ordersList, nil)
	s := startSidecar(t, a.setup())

	// System.Text.Json escapes what is not ASCII, and keeps a decimal's zeros.
	const order = `{"id":9007199254740993,"amount":10.50,"note":"caf\u00E9 \u003Cb\u003E"}`
	s.publishEventAsync("orders", order, "application/json", field(5, field(1, "ttlInSeconds")+field(2, "3600")))
	wantText(t, string(receive(t, a.got).body), `"datacontenttype":"application/json"`, `"data":`+order, `"expiration":"`)

	// The overload without data sends no content type either.
	s.publishEventAsync("orders", "", "", "")
	wantFields(t, receive(t, a.got).event, map[string]any{"datacontenttype": "text/plain", "data": ""})

	// A CloudEvent<T> has no id or version, and null for what was not set.
	s.publishEventAsync("orders", `{"data":7,"datacontenttype":"application/json","source":null,"type":"order.made","subject":null}`, "application/cloudevents+json", "")
	wantFields(t, receive(t, a.got).event, map[string]any{"data": 7.0, "type": "order.made", "source": "Dapr", "specversion": "1.0", "topic": "orders"})

	// Before a bulk publish it asks reflection, and takes any error for a yes.
	wantCode(t, s.grpc.Invoke(s.context(), "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", encoded(field(4, "dapr.proto.runtime.v1.Dapr")), new(emptypb.Empty)), codes.Unimplemented, "")
}

// MapSubscribeHandler writes camel case and no nulls. Its routes have no leading
// slash, and one with rules has a default only if some [Topic] has no match.
func TestDotNetTopicAttribute(t *testing.T) {
	a := startApp(t, `[`+
		`{"topic":"bulk","pubsubName":"pubsub","route":"multiDeposit","bulkSubscribe":{"enabled":true,"maxMessagesCount":1,"maxAwaitDurationMs":2000}},`+
		`{"topic":"deposit","pubsubName":"pubsub","route":"api/deposit","deadLetterTopic":"amountDeadLetterTopic"},`+
		`{"topic":"raw","pubsubName":"pubsub","route":"rawDeposit","metadata":{"n1":"v1,v2","rawPayload":"true"}},`+
		`{"topic":"withdraw","pubsubName":"pubsub","routes":{"default":"withdraw","rules":[{"match":"event.type ==\u0022withdraw.v2\u0022","path":"withdraw.v2"}]}}]`, nil)
	s := startSidecar(t, a.setup())
	for _, c := range []struct{ target, path, body string }{
		{"deposit", "/api/deposit", `"data":"hi"`},
		{"raw?metadata.rawPayload=true", "/rawDeposit", `"data_base64":"aGk="`},
		{"withdraw", "/withdraw", `"data":"hi"`},
		{"withdraw?metadata.cloudevent.type=withdraw.v2", "/withdraw.v2", `"data":"hi"`},
		{"bulk", "/multiDeposit", `"entries":[{"entryId":`},
	} {
		s.publish(c.target, "hi")
		d := receive(t, a.got)
		if wantText(t, string(d.body), c.body); d.target != c.path {
			t.Errorf("%s went to %s", c.target, d.target)
		}
	}
}

// The SDK's sample gRPC service names only a pubsub and a topic, and answers
// with a TopicEventResponse that has nothing set.
func TestDotNetGRPCAppWithoutRoutes(t *testing.T) {
	got := make(chan string, 10)
	app := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		var request emptypb.Empty
		if err := stream.RecvMsg(&request); err != nil {
			return err
		}
		switch method, _ := grpc.MethodFromServerStream(stream); method {
		case "/dapr.proto.runtime.v1.AppCallback/ListTopicSubscriptions":
			return stream.SendMsg(encoded(field(1, field(1, "pubsub")+field(2, "orders"))))
		case "/dapr.proto.runtime.v1.AppCallback/OnTopicEvent":
			got <- string(request.ProtoReflect().GetUnknown())
		}
		return stream.SendMsg(encoded(""))
	}))
	ln := listen(t, "127.0.0.1:0")
	go func() { _ = app.Serve(ln) }()
	defer app.Stop()

	s := startSidecar(t, setupFor(ln, "grpc"))
	s.publishEventAsync("orders", `{"id":"17","amount":99}`, "application/json", "")
	// The extensions, field 10, follow the pubsub's name at once: there is no path.
	wantText(t, receive(t, got), field(6, "orders")+field(7, `{"id":"17","amount":99}`)+field(8, "pubsub")+field(10, "")[:1])
	wantAllSettled(t, s)
}
