package dapr_test

import (
	"reflect"
	"strconv"
	"sync"
	"testing"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"example.com/tribus/binder"
	pb "example.com/tribus/internal/door/dapr/runtimepb"
)

func order(contentType, data string) *pb.PublishEventRequest {
	return &pb.PublishEventRequest{PubsubName: "pubsub", Topic: "orders", DataContentType: contentType, Data: []byte(data)}
}

func TestDaprsOwnProtobufNamesStayFree(t *testing.T) {
	protoregistry.GlobalFiles.RangeFiles(func(file protoreflect.FileDescriptor) bool {
		if file.Package().Parent().Parent() == "dapr.proto" {
			t.Errorf("%s would clash with Dapr's SDK", file.Path())
		}
		return true
	})
}

func TestGRPCFromPublishToDelivery(t *testing.T) {
	a := &grpcApp{list: listOrders(""), onEvent: takeAll}
	c := a.start(t, "127.0.0.1:0")
	c.AppAPIToken = "secret"
	s := startSidecar(t, c)

	request := order("application/json", `{"z":12345678901234567890,"a":1}`)
	request.Metadata = map[string]string{"Colour": "blå", "no good": "x", "grpc-timeout": "1n", "cloudevent.id": "7", "partitionKey": "k"}
	must(t, s.call("PublishEvent", request, "traceparent", traceParent, "baggage", "user=ann"))
	d := receive(t, a.got)
	got := []string{d.Id, d.Source, d.Type, d.SpecVersion, d.DataContentType, d.Topic, d.PubsubName, d.Path, string(d.Data)}
	if want := []string{"7", "shop", "com.dapr.event.sent", "1.0", "application/json", "orders", "pubsub", "/orders", string(request.Data)}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
	wantFields(t, extensions(t, d.Extensions), map[string]any{"topic": "orders", "traceid": traceParent, "tracestate": "", "id": nil, "data": nil})
	for name, want := range map[string]string{
		"colour": "bl%C3%A5", "partitionkey": "k", "pubsubname": "pubsub", "tribus-attempt": "1",
		"dapr-api-token": "secret", "traceparent": traceParent, "baggage": "user=ann",
	} {
		if got := d.header.Get(name); len(got) != 1 || got[0] != want {
			t.Errorf("%s is %q", name, got)
		}
	}

	must(t, s.call("PublishEvent", order("", ""), "grpc-trace-bin", d.header.Get("grpc-trace-bin")[0]))
	wantFields(t, extensions(t, receive(t, a.got).Extensions), map[string]any{"traceparent": traceParent})
}

func TestDataForAGRPCApp(t *testing.T) {
	a := &grpcApp{list: listOrders(""), onEvent: takeAll}
	s := startSidecar(t, a.start(t, "127.0.0.1:0"))
	const event = "application/cloudevents+json"
	for _, c := range []struct {
		contentType, data, want string
		extensions              map[string]any
	}{
		{"", "a\n\"b\"", "a\n\"b\"", nil},
		{"application/xml", "<a/>", "<a/>", nil},
		{"application/problem+json", `{"a":1}`, `{"a":1}`, nil},
		{"application/octet-stream", "\xff\x00", "\xff\x00", nil},
		{"foo/bar", "kept", "", map[string]any{"data": "kept"}},
		{event, `{"data":[1],"n":1.5,"yes":true,"huge":1e999}`, "[1]", map[string]any{"n": 1.5, "yes": true, "huge": "1e999"}},
	} {
		must(t, s.call("PublishEvent", order(c.contentType, c.data)))
		d := receive(t, a.got)
		if string(d.Data) != c.want {
			t.Errorf("%s %q came as %q", c.contentType, c.data, d.Data)
		}
		wantFields(t, extensions(t, d.Extensions), c.extensions)
	}
}

func TestGRPCAnswers(t *testing.T) {
	rows := []struct {
		status pb.Status
		code   codes.Code
		dead   bool
	}{
		{status: pb.Status_SUCCESS}, {code: codes.Unimplemented},
		{status: pb.Status_RETRY, dead: true}, {status: pb.Status_DROP, dead: true}, {status: 9, dead: true},
		{code: codes.Unavailable, dead: true}, {code: codes.NotFound, dead: true},
	}
	a := &grpcApp{list: listOrders("dead"), onEvent: func(r *pb.TopicEventRequest) (pb.Status, error) {
		n, _ := strconv.Atoi(string(r.Data))
		return rows[n].status, status.Error(rows[n].code, "no")
	}}
	s := startSidecar(t, a.start(t, "127.0.0.1:0"))
	dead := s.watch("dead", "test")
	for n, row := range rows {
		s.publish("orders", strconv.Itoa(n))
		if receive(t, a.got); row.dead {
			wantFields(t, decode(t, receive(t, dead).Body), map[string]any{"data": strconv.Itoa(n)})
		}
	}
	wantAllSettled(t, s)
}

func TestBacklogWaitsForAStoppedGRPCApp(t *testing.T) {
	gone := &grpcApp{list: listOrders("dead"), onEvent: takeAll}
	s := startSidecar(t, gone.start(t, "127.0.0.1:0"))
	s.awaitMetadata("PROGRAMMATIC")
	gone.server.GracefulStop()
	s.publish("orders", "while stopped")
	s.awaitMetadata("not reachable")

	a := &grpcApp{list: gone.list, onEvent: takeAll}
	a.start(t, gone.listener.Addr().String())
	if d := receive(t, a.got); string(d.Data) != "while stopped" || d.header.Get("tribus-attempt")[0] != "1" {
		t.Fatalf("got %v with %v", d.TopicEventRequest, d.header)
	}
}

func TestGRPCRefusals(t *testing.T) {
	c := noApp()
	c.APIToken, c.MaxBodyBytes, c.component.Access.Publish = "secret", 1000, []string{"orders"}
	s := startSidecar(t, c)
	call := func(method string, request any) error { return s.call(method, request, "dapr-api-token", "secret") }

	for _, method := range []string{"PublishEvent", "GetMetadata", "Shutdown", "GetState", "SubscribeTopicEventsAlpha1"} {
		wantCode(t, s.call(method, new(pb.Empty)), codes.Unauthenticated, "missing api token")
		wantCode(t, s.call(method, new(pb.Empty), "dapr-api-token", "guess"), codes.Unauthenticated, "mismatch")
	}
	wantCode(t, call("GetState", new(pb.Empty)), codes.Unimplemented, "--forward-to")
	wantCode(t, call("PublishEvent", order("", string(make([]byte, 1000)))), codes.ResourceExhausted, "larger")

	for _, c := range []struct {
		request *pb.PublishEventRequest
		code    codes.Code
		reason  string
		details int
	}{
		{&pb.PublishEventRequest{}, codes.InvalidArgument, "NAME_EMPTY", 2},
		{&pb.PublishEventRequest{PubsubName: "other"}, codes.InvalidArgument, "NOT_FOUND", 1},
		{&pb.PublishEventRequest{PubsubName: "pubsub"}, codes.InvalidArgument, "TOPIC_NAME_EMPTY", 2},
		{&pb.PublishEventRequest{PubsubName: "pubsub", Topic: "other"}, codes.PermissionDenied, "FORBIDDEN", 2},
		{order("application/cloudevents+json", "["), codes.InvalidArgument, "CLOUD_EVENT_CREATION", 2},
	} {
		refusal := status.Convert(call("PublishEvent", c.request))
		details := refusal.Details()
		if refusal.Code() != c.code || len(details) != c.details || details[c.details-1].(*errdetails.ErrorInfo).Reason != "DAPR_PUBSUB_"+c.reason {
			t.Errorf("%s: got %v %v", c.reason, refusal, details)
		}
	}
}

func TestGRPCMetadataAndShutdown(t *testing.T) {
	s := startSidecar(t, noApp())
	s.subscribe("orders", "dead")
	must(t, s.call("SetMetadata", &pb.SetMetadataRequest{Key: "a", Value: "b"}))
	var m pb.GetMetadataResponse
	must(t, s.grpc.Invoke(s.context(), "/"+pb.Service+"/GetMetadata", new(pb.Empty), &m))
	if sub := m.Subscriptions[0]; m.Id != "shop" || m.ExtendedMetadata["a"] != "b" || m.RegisteredComponents[0].Name != "pubsub" ||
		sub.Type != pb.GetMetadataResponse_STREAMING || sub.DeadLetterTopic != "dead" || sub.Rules.Rules[0].Path != "/" {
		t.Errorf("got %v", &m)
	}
	must(t, s.call("Shutdown", new(pb.Empty)))
	receive(t, s.ShutdownRequested())
}

func TestStreamAnswers(t *testing.T) {
	s := startSidecar(t, noApp())
	stream := s.subscribe("orders", "")
	s.publish("orders", "hi")
	first := stream.next()
	stream.answer(&pb.TopicEventRequest{Id: "unknown"}, pb.Status_SUCCESS)
	stream.answer(first, pb.Status_RETRY)
	second := stream.next()
	if second.Id != first.Id || string(second.Data) != "hi" || second.Path != "/" {
		t.Fatalf("got %v, then %v", first, second)
	}
	wantFields(t, extensions(t, second.Extensions), map[string]any{"tribusattempt": 2.0})
	stream.answer(second, pb.Status_SUCCESS)
	wantAllSettled(t, s)
}

func TestStreamKeepsEqualIDsApart(t *testing.T) {
	s := startSidecar(t, noApp())
	dead := s.watch("dead", "test")
	s.publish("orders?metadata.cloudevent.id=same", "a")
	s.publish("orders?metadata.cloudevent.id=same", "b")
	stream := s.subscribe("orders", "dead")
	stream.answer(stream.next(), pb.Status_SUCCESS)
	second := stream.next()
	stream.answer(second, pb.Status_DROP)
	wantFields(t, decode(t, receive(t, dead).Body), map[string]any{"data": string(second.Data)})

	s.store(binder.Message{ContentType: "application/cloudevents+json", Body: []byte("{}")})
	if stream.next().Id == "" {
		t.Error("an event has no id to answer with")
	}
}

func TestEndedStreamLosesNothing(t *testing.T) {
	s := startSidecar(t, noApp())
	s.publish("orders", "unanswered")
	first := s.subscribe("orders", "dead")
	first.next()
	must(t, first.CloseSend())
	if got := s.subscribe("orders", "dead").next(); string(got.Data) != "unanswered" {
		t.Fatalf("got %v", got)
	}
}

func TestStreamRefusals(t *testing.T) {
	c := noApp()
	c.component.Type, c.component.Access.Protected = "pubsub.rabbitmq", []string{"payments"}
	s := startSidecar(t, c)
	for _, c := range []struct {
		initial *pb.SubscribeRequest_Initial
		code    codes.Code
		message string
	}{
		{nil, codes.Unknown, "initial request is required"},
		{&pb.SubscribeRequest_Initial{Topic: "a"}, codes.Unknown, "pubsubName is required"},
		{&pb.SubscribeRequest_Initial{PubsubName: "pubsub"}, codes.Unknown, "topic is required"},
		{&pb.SubscribeRequest_Initial{PubsubName: "other", Topic: "a"}, codes.InvalidArgument, "pubsub other is not found"},
		{&pb.SubscribeRequest_Initial{PubsubName: "pubsub", Topic: "a", Metadata: map[string]string{"routingKey": "eu"}}, codes.InvalidArgument, "routingKey is not supported"},
		{&pb.SubscribeRequest_Initial{PubsubName: "pubsub", Topic: "payments"}, codes.PermissionDenied, "not allowed"},
		{&pb.SubscribeRequest_Initial{PubsubName: "pubsub", Topic: "payments-parked-bank"}, codes.PermissionDenied, "not allowed"},
	} {
		_, err := s.trySubscribe(c.initial)
		wantCode(t, err, c.code, c.message)
	}

	stream := s.subscribe("a", "")
	must(t, stream.SendMsg(&pb.SubscribeRequest{InitialRequest: new(pb.SubscribeRequest_Initial)}))
	wantCode(t, stream.RecvMsg(new(pb.SubscribeResponse)), codes.Unknown, "duplicate initial request")

	_, err := startSidecar(t, setup{}).trySubscribe(&pb.SubscribeRequest_Initial{PubsubName: "pubsub", Topic: "a"})
	wantCode(t, err, codes.InvalidArgument, "--app-id")
}

func TestShutdownWaitsOnlyForAStreamsAnswers(t *testing.T) {
	s := startSidecar(t, noApp())
	silent, stream := s.openStream(), s.subscribe("orders", "")
	s.publish("orders", "running")
	running := stream.next()

	var stopping sync.WaitGroup
	stopping.Go(func() {
		if err := s.Shutdown(s.context()); err != nil {
			t.Error(err)
		}
	})
	wantCode(t, silent.RecvMsg(new(pb.SubscribeResponse)), codes.Unavailable, "shut down")
	stream.answer(running, pb.Status_SUCCESS)
	wantCode(t, stream.RecvMsg(new(pb.SubscribeResponse)), codes.Unavailable, "shut down")
	stopping.Wait()
	wantAllSettled(t, s)
}
